// Transactions, and requests with their replies.

package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

// Starts a transactional producer and sends each body. A body's first word is the outcome of its
// local transaction, and its second the answer to a check.
type transactions struct {
	identity
	Topic  string
	Bodies []string
}

func (op *transactions) run(s session) (any, error) {
	client, err := rocketmq.NewTransactionProducer(op,
		producer.WithNameServer([]string{op.Nameserver}),
		producer.WithInstanceName(op.Name),
		producer.WithGroupName(op.Group),
		producer.WithCredentials(op.credentials()),
		producer.WithSendMsgTimeout(timeout),
	)
	if err != nil {
		return nil, err
	}
	s[op.Name] = client
	if err := client.Start(); err != nil {
		return nil, err
	}
	for _, body := range op.Bodies {
		message := primitive.NewMessage(op.Topic, []byte(body))
		result, err := client.SendMessageInTransaction(context.Background(), message)
		if err != nil {
			return nil, err
		}
		if result.Status != primitive.SendOK {
			return nil, fmt.Errorf("status %v", result.Status)
		}
	}
	return nil, nil
}

func (*transactions) ExecuteLocalTransaction(m *primitive.Message) primitive.LocalTransactionState {
	return stateNamed(m.Body, 0)
}

func (*transactions) CheckLocalTransaction(m *primitive.MessageExt) primitive.LocalTransactionState {
	return stateNamed(m.Body, 1)
}

func stateNamed(body []byte, word int) primitive.LocalTransactionState {
	switch strings.Fields(string(body))[word] {
	case "commit":
		return primitive.CommitMessageState
	case "rollback":
		return primitive.RollbackMessageState
	}
	return primitive.UnknowState
}

// Answers each request with its body in capitals, through the producer of that name.
type startResponder struct {
	subscription
	Producer string
}

func (op *startResponder) run(s session) (any, error) {
	replier := s[op.Producer].(rocketmq.Producer)
	client, err := rocketmq.NewPushConsumer(op.options()...)
	if err != nil {
		return nil, err
	}
	err = client.Subscribe(op.Topic, op.selector(),
		func(ctx context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			reply, err := consumer.CreateReplyMessage(batch[0], nil)
			if err != nil {
				return consumer.ConsumeSuccess, err
			}
			reply.Body = bytes.ToUpper(batch[0].Body)
			// A broker knows the requester only from its first heartbeat, a second after its start.
			for end := time.Now().Add(timeout); time.Now().Before(end); time.Sleep(timeout / 100) {
				if _, err = replier.SendSync(context.Background(), reply); err == nil {
					break
				}
			}
			return consumer.ConsumeSuccess, err
		})
	if err != nil {
		return nil, err
	}
	s[op.Name] = client
	return nil, client.Start()
}

type askForReply struct {
	Name, Topic string
	Message     outgoing
}

func (op *askForReply) run(s session) (any, error) {
	client := s[op.Name].(rocketmq.Producer)
	reply, err := client.Request(context.Background(), timeout, op.Message.toMessage(op.Topic))
	if err != nil {
		return nil, err
	}
	return reply.Body, nil
}
