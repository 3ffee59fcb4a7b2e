// Sends the arguments after NAMESERVER TOPIC GROUP over TLS, and prints them as a consumer gets
// them back. The Go client's releases have no TLS, so this module takes a later commit of it.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	rlog.SetLogLevel("error")
	nameserver, topic, group, bodies := os.Args[1:2], os.Args[2], os.Args[3], os.Args[4:]

	sender, err := rocketmq.NewProducer(producer.WithNameServer(nameserver), producer.WithTls(true))
	check(err)
	check(sender.Start())
	for _, body := range bodies {
		_, err := sender.SendSync(context.Background(), primitive.NewMessage(topic, []byte(body)))
		check(err)
	}

	receiver, err := rocketmq.NewPushConsumer(consumer.WithNameServer(nameserver),
		consumer.WithTls(true), consumer.WithGroupName(group),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	check(err)
	received := make(chan []byte, len(bodies))
	check(receiver.Subscribe(topic, consumer.MessageSelector{},
		func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			for _, message := range messages {
				received <- message.Body
			}
			return consumer.ConsumeSuccess, nil
		}))
	check(receiver.Start())
	for range bodies {
		fmt.Printf("received %s\n", <-received)
	}
}
