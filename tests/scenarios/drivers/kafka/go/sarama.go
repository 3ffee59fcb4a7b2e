package main

import (
	"context"
	"log"
	"time"

	"github.com/IBM/sarama"
)

type saramaLibrary struct{}

func saramaConfig(r request) (config *sarama.Config, err error) {
	config = sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	if r.Sarama != "default" {
		config.Version, err = sarama.ParseKafkaVersion(r.Sarama)
	}
	if r.Codec != "" && err == nil {
		err = config.Producer.Compression.UnmarshalText([]byte(r.Codec))
	}
	if len(r.Records) > 0 && r.Records[0].Partition != nil {
		config.Producer.Partitioner = sarama.NewManualPartitioner
	}
	return config, err
}

func toSarama(topic string, from record) *sarama.ProducerMessage {
	made := &sarama.ProducerMessage{Topic: topic}
	if from.Key != nil {
		made.Key = sarama.ByteEncoder(from.Key)
	}
	if from.Value != nil {
		made.Value = sarama.ByteEncoder(from.Value)
	}
	if from.Time != 0 {
		made.Timestamp = time.UnixMilli(from.Time)
	}
	if from.Partition != nil {
		made.Partition = *from.Partition
	}
	for _, h := range from.Headers {
		made.Headers = append(made.Headers, sarama.RecordHeader{Key: []byte(h.name), Value: h.value})
	}
	return made
}

func (saramaLibrary) produce(r request) ([]place, error) {
	config, err := saramaConfig(r)
	if err != nil {
		return nil, err
	}
	producer, err := sarama.NewSyncProducer([]string{r.Broker}, config)
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	var messages []*sarama.ProducerMessage
	for _, each := range r.Records {
		messages = append(messages, toSarama(r.Topic, each))
	}
	err = producer.SendMessages(messages)
	var places []place
	for _, each := range messages {
		places = append(places, place{int64(each.Partition), each.Offset})
	}
	return places, err
}

type handler struct {
	*member
	topic string
}

func (h handler) Setup(session sarama.ConsumerGroupSession) error {
	h.note("assigned", session.Claims()[h.topic])
	return nil
}

func (h handler) Cleanup(session sarama.ConsumerGroupSession) error {
	h.note("revoked", session.Claims()[h.topic])
	return nil
}

func (h handler) ConsumeClaim(s sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for got := range claim.Messages() {
		made := record{got.Key, got.Value, nil, got.Timestamp.UnixMilli(), &got.Partition, got.Offset}
		for _, each := range got.Headers {
			made.Headers = append(made.Headers, header{string(each.Key), each.Value})
		}
		s.MarkMessage(got, "")
		h.note("record", made)
	}
	return nil
}

func (saramaLibrary) join(r request, m *member) (func(), error) {
	config, err := saramaConfig(r)
	if err != nil {
		return nil, err
	}
	group, err := sarama.NewConsumerGroup([]string{r.Broker}, r.Group, config)
	if err != nil {
		return nil, err
	}
	running, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for running.Err() == nil {
			if err := group.Consume(running, []string{r.Topic}, handler{m, r.Topic}); err != nil {
				log.Print(err)
				time.Sleep(100 * time.Millisecond)
			}
		}
	}()
	return func() {
		cancel()
		<-ended
		group.Close()
	}, nil
}
