// Operations on push and pull consumers.

package main

import (
	"context"
	"errors"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

type delivery map[string]any

func describe(message *primitive.MessageExt) delivery {
	return delivery{
		"topic":        message.Topic,
		"queue":        message.Queue.QueueId,
		"offset":       message.QueueOffset,
		"body":         message.Body,
		"flag":         message.Flag,
		"properties":   message.GetProperties(),
		"retries":      message.ReconsumeTimes,
		"offset_id":    message.OffsetMsgId,
		"stored_bytes": message.StoreSize,
		"store_host":   message.StoreHost,
		"born_ms":      message.BornTimestamp,
		"stored_ms":    message.StoreTimestamp,
		"received_ms":  time.Now().UnixMilli(),
	}
}

// An inbox yields what a consumer has received, waiting up to `wait` for the first of it.
type inbox interface {
	take(wait time.Duration) ([]delivery, error)
}

type subscription struct {
	identity
	Topic, Expression, Start string
	SQL                      bool
}

func (sub subscription) options() []consumer.Option {
	from := consumer.ConsumeFromFirstOffset
	if sub.Start == "last" {
		from = consumer.ConsumeFromLastOffset
	}
	return []consumer.Option{
		consumer.WithNameServer([]string{sub.Nameserver}),
		consumer.WithInstance(sub.Name),
		consumer.WithGroupName(sub.Group),
		consumer.WithCredentials(sub.credentials()),
		consumer.WithConsumeFromWhere(from),
	}
}

func (sub subscription) selector() consumer.MessageSelector {
	if sub.SQL {
		return consumer.MessageSelector{Type: consumer.SQL92, Expression: sub.Expression}
	}
	return consumer.MessageSelector{Type: consumer.TAG, Expression: sub.Expression}
}

type startPush struct {
	subscription
	Orderly, Broadcast bool
	MaxRetries         int32 `json:"max_retries"`
	RetryLevel         int   `json:"retry_level"`
	Failures           map[string]int32
}

type pusher struct {
	rocketmq.PushConsumer
	received chan delivery
}

func (op *startPush) run(s session) (any, error) {
	options := append(op.options(),
		consumer.WithConsumerOrder(op.Orderly),
		consumer.WithMaxReconsumeTimes(op.MaxRetries),
		consumer.WithRebalanceLockInterval(time.Second),
	)
	if op.Broadcast {
		options = append(options, consumer.WithConsumerModel(consumer.BroadCasting))
	}
	client, err := rocketmq.NewPushConsumer(options...)
	if err != nil {
		return nil, err
	}
	received := make(chan delivery, 10000)
	err = client.Subscribe(op.Topic, op.selector(),
		func(ctx context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			received <- describe(batch[0])
			return op.verdict(ctx, batch[0]), nil
		})
	if err != nil {
		return nil, err
	}
	s[op.Name] = pusher{client, received}
	return nil, client.Start()
}

func (op *startPush) verdict(
	ctx context.Context, message *primitive.MessageExt,
) consumer.ConsumeResult {
	if message.ReconsumeTimes >= op.Failures[string(message.Body)] {
		return consumer.ConsumeSuccess
	}
	if orderly, isOrderly := primitive.GetOrderlyCtx(ctx); isOrderly {
		orderly.SuspendCurrentQueueTimeMillis = 50
		return consumer.SuspendCurrentQueueAMoment
	}
	concurrent, _ := primitive.GetConcurrentlyCtx(ctx)
	concurrent.DelayLevelWhenNextConsume = op.RetryLevel
	return consumer.ConsumeRetryLater
}

func (client pusher) take(wait time.Duration) ([]delivery, error) {
	taken := []delivery{}
	select {
	case first := <-client.received:
		taken = append(taken, first)
	case <-time.After(wait):
	}
	for len(client.received) > 0 {
		taken = append(taken, <-client.received)
	}
	return taken, nil
}

type startPull struct{ subscription }

type puller struct{ rocketmq.PullConsumer }

func (op *startPull) run(s session) (any, error) {
	client, err := rocketmq.NewPullConsumer(op.options()...)
	if err != nil {
		return nil, err
	}
	if err := client.Subscribe(op.Topic, op.selector()); err != nil {
		return nil, err
	}
	s[op.Name] = puller{client}
	return nil, client.Start()
}

func (client puller) take(wait time.Duration) ([]delivery, error) {
	taken, ctx := []delivery{}, context.Background()
	batch, err := client.Poll(ctx, wait)
	if errors.Is(err, consumer.ErrNoNewMsg) {
		return taken, nil
	}
	if err != nil {
		return nil, err
	}
	for _, message := range batch.GetMsgList() {
		taken = append(taken, describe(message))
	}
	client.ACK(ctx, batch, consumer.ConsumeSuccess)
	return taken, nil
}

type take struct {
	Name   string
	Millis int
}

func (op *take) run(s session) (any, error) {
	return s[op.Name].(inbox).take(time.Duration(op.Millis) * time.Millisecond)
}
