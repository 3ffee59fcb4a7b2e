package main

import (
	"context"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type franz struct{}

var franzCodecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

func (franz) produce(r request) ([]place, error) {
	options := []kgo.Opt{kgo.SeedBrokers(r.Broker), kgo.DefaultProduceTopic(r.Topic)}
	if r.Codec != "" {
		options = append(options, kgo.ProducerBatchCompression(franzCodecs[r.Codec]))
	}
	if r.Records[0].Partition != nil {
		options = append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	var records []*kgo.Record
	for _, each := range r.Records {
		made := &kgo.Record{Key: each.Key, Value: each.Value}
		if each.Time != 0 {
			made.Timestamp = time.UnixMilli(each.Time)
		}
		if each.Partition != nil {
			made.Partition = *each.Partition
		}
		for _, h := range each.Headers {
			made.Headers = append(made.Headers, kgo.RecordHeader{Key: h.name, Value: h.value})
		}
		records = append(records, made)
	}
	err = client.ProduceSync(context.Background(), records...).FirstErr()
	var places []place
	for _, each := range records {
		places = append(places, place{int64(each.Partition), each.Offset})
	}
	return places, err
}

// It rebalances cooperatively by default.
func (franz) join(r request, m *member) (func(), error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(r.Broker),
		kgo.ConsumerGroup(r.Group),
		kgo.ConsumeTopics(r.Topic),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, in map[string][]int32) {
			m.note("assigned", in[r.Topic])
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, in map[string][]int32) {
			m.note("revoked", in[r.Topic])
		}),
		// This replaces the client's own, which commits.
		kgo.OnPartitionsRevoked(func(_ context.Context, c *kgo.Client, in map[string][]int32) {
			if err := c.CommitUncommittedOffsets(context.Background()); err != nil {
				log.Print(err)
			}
			m.note("revoked", in[r.Topic])
		}),
	}
	if r.Instance != "" {
		options = append(options, kgo.InstanceID(r.Instance))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			fetches := client.PollFetches(context.Background())
			if fetches.IsClientClosed() {
				return
			}
			fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
			fetches.EachRecord(func(got *kgo.Record) { m.note("record", fromFranz(got)) })
		}
	}()
	return client.Close, nil
}

func fromFranz(got *kgo.Record) record {
	made := record{got.Key, got.Value, nil, got.Timestamp.UnixMilli(), &got.Partition, got.Offset}
	for _, h := range got.Headers {
		made.Headers = append(made.Headers, header{h.Key, h.Value})
	}
	return made
}
