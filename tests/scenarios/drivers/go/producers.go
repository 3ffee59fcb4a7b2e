// Operations on producers, and topic creation.

package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/admin"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

const timeout = 30 * time.Second

// Takes the queue that a message names, or else each in turn.
type namedOrNext struct{ next producer.QueueSelector }

func (selector namedOrNext) Select(
	message *primitive.Message, queues []*primitive.MessageQueue, lastBroker string,
) *primitive.MessageQueue {
	if message.Queue == nil {
		return selector.next.Select(message, queues, lastBroker)
	}
	for _, queue := range queues {
		if queue.QueueId == message.Queue.QueueId {
			return queue
		}
	}
	return nil
}

type startProducer struct{ identity }

func (op *startProducer) run(s session) (any, error) {
	client, err := rocketmq.NewProducer(
		producer.WithNameServer([]string{op.Nameserver}),
		producer.WithInstanceName(op.Name),
		producer.WithGroupName(op.Group),
		producer.WithCredentials(op.credentials()),
		producer.WithSendMsgTimeout(timeout),
		producer.WithRetry(0), // A retry would hide a refusal from the scenario.
		producer.WithQueueSelector(namedOrNext{producer.NewRoundRobinQueueSelector()}),
	)
	if err != nil {
		return nil, err
	}
	s[op.Name] = client
	return nil, client.Start()
}

type outgoing struct {
	Body       []byte
	Queue      *int
	Tag        string
	Keys       []string
	Flag       int32
	DelayLevel int `json:"delay_level"`
	Properties map[string]string
}

func (out outgoing) toMessage(topic string) *primitive.Message {
	message := primitive.NewMessage(topic, out.Body).WithTag(out.Tag).WithKeys(out.Keys)
	message.Flag = out.Flag
	for name, value := range out.Properties {
		message.WithProperty(name, value)
	}
	if out.DelayLevel > 0 {
		message.WithDelayTimeLevel(out.DelayLevel)
	}
	if out.Queue != nil {
		message.Queue = &primitive.MessageQueue{QueueId: *out.Queue}
	}
	return message
}

type outcome struct {
	result *primitive.SendResult
	err    error
}

type send struct {
	Name, Topic, Mode string
	Messages          []outgoing
}

func (op *send) run(s session) (any, error) {
	var requests [][]*primitive.Message
	for index, out := range op.Messages {
		if index == 0 || op.Mode != "batch" {
			requests = append(requests, nil)
		}
		last := &requests[len(requests)-1]
		*last = append(*last, out.toMessage(op.Topic))
	}

	client, ctx := s[op.Name].(rocketmq.Producer), context.Background()
	var pending []chan outcome
	for _, messages := range requests {
		done := make(chan outcome, 2) // The client calls back twice after some errors.
		report := func(_ context.Context, result *primitive.SendResult, err error) {
			done <- outcome{result, err}
		}
		var err error
		switch op.Mode {
		case "sync", "batch":
			var result *primitive.SendResult
			result, err = client.SendSync(ctx, messages...)
			report(ctx, result, err)
		case "async":
			err = client.SendAsync(ctx, report, messages...)
		case "oneway":
			err = client.SendOneWay(ctx, messages...)
		default:
			err = fmt.Errorf("no mode %q", op.Mode)
		}
		if err != nil {
			return nil, err
		}
		if op.Mode != "oneway" {
			pending = append(pending, done)
		}
	}
	return receipts(pending)
}

func receipts(pending []chan outcome) (any, error) {
	all := []map[string]any{}
	for _, done := range pending {
		sent := <-done
		if sent.err != nil {
			return nil, sent.err
		}
		status := "SEND_OK"
		if sent.result.Status != primitive.SendOK {
			status = fmt.Sprint(sent.result.Status)
		}
		all = append(all, map[string]any{
			"status":     status,
			"queue":      sent.result.MessageQueue.QueueId,
			"offset":     sent.result.QueueOffset,
			"unique_key": sent.result.MsgID,
			"offset_id":  sent.result.OffsetMsgID,
		})
	}
	return all, nil
}

type createTopic struct {
	Nameserver, Broker, Topic string
	Queues                    int
}

// Every admin in a process shares one client instance, and with it one name server address.
var adminTurn sync.Mutex

func (op *createTopic) run(session) (any, error) {
	adminTurn.Lock()
	defer adminTurn.Unlock()
	resolver := primitive.NewPassthroughResolver([]string{op.Nameserver})
	client, err := admin.NewAdmin(admin.WithResolver(resolver))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return nil, client.CreateTopic(context.Background(),
		admin.WithBrokerAddrCreate(op.Broker),
		admin.WithTopicCreate(op.Topic),
		admin.WithReadQueueNums(op.Queues),
		admin.WithWriteQueueNums(op.Queues),
	)
}
