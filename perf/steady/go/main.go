// A steady client on rocketmq-client-go; tools/harness/steady describes what it does.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

const clockMonotonic = 1

// Go's own monotonic readings count from the start of the process.
func report(kind string, number any, queue int, offset int64) {
	var now syscall.Timespec
	syscall.Syscall(syscall.SYS_CLOCK_GETTIME, clockMonotonic, uintptr(unsafe.Pointer(&now)), 0)
	fmt.Println(kind, number, queue, offset, now.Nano()/1e6)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func receive(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	for _, got := range messages {
		report("got", strings.Fields(string(got.Body))[0], got.Queue.QueueId, got.QueueOffset)
	}
	return consumer.ConsumeSuccess, nil
}

func main() {
	servers, sendTopic, readTopic, group := strings.Split(os.Args[1], ";"), os.Args[2], os.Args[3], os.Args[4]
	pause, err := strconv.Atoi(os.Args[5])
	must(err)
	rlog.SetLogLevel("fatal")

	reader, err := rocketmq.NewPushConsumer(consumer.WithNameServer(servers), consumer.WithGroupName(group))
	must(err)
	must(reader.Subscribe(readTopic, consumer.MessageSelector{}, receive))
	must(reader.Start())
	sender, err := rocketmq.NewProducer(producer.WithNameServer(servers), producer.WithInstanceName("sender"))
	must(err)
	must(sender.Start())

	for number := 0; ; number++ {
		time.Sleep(time.Duration(pause) * time.Millisecond)
		message := primitive.NewMessage(sendTopic, []byte(fmt.Sprint(number, " ")))
		result, err := sender.SendSync(context.Background(), message)
		if err == nil && result.Status == primitive.SendOK {
			report("sent", number, result.MessageQueue.QueueId, result.QueueOffset)
		} else {
			report("failed", number, -1, -1)
		}
	}
}
