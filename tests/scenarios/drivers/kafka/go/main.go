// Lets the scenarios call franz-go and Sarama; support/kafka_app.py describes the operations.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"sync"
)

// The arguments of any operation. What is left out keeps the client's default.
type request struct {
	Op, Name, Broker, Topic, Codec, Group, Instance string
	Sarama                                          string // The release of Kafka that it is told.
	Cooperative                                     bool
	Records                                         []record
}

type record struct {
	Key       []byte   `json:"key"`
	Value     []byte   `json:"value"`
	Headers   []header `json:"headers"`
	Time      int64    `json:"time"`
	Partition *int32   `json:"partition"`
	Offset    int64    `json:"offset"`
}

type header struct {
	name  string
	value []byte
}

func (h header) MarshalJSON() ([]byte, error) { return json.Marshal([]any{h.name, h.value}) }

func (h *header) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(text, &[]any{&h.name, &h.value})
}

// A place is a partition and an offset.
type place [2]int64

type library interface {
	produce(request) ([]place, error)
	// Starts to consume, and returns the function that ends that.
	join(request, *member) (func(), error)
}

type member struct {
	lock   sync.Mutex
	events []map[string]any
	leave  func()
}

func (m *member) note(kind string, what any) {
	m.lock.Lock()
	defer m.lock.Unlock()
	m.events = append(m.events, map[string]any{kind: what})
}

func (m *member) take() []map[string]any {
	m.lock.Lock()
	defer m.lock.Unlock()
	taken := m.events
	m.events = nil
	return taken
}

func perform(members map[string]*member, r request) (result any, err error) {
	var client library = franz{}
	if r.Sarama != "" {
		client = saramaLibrary{}
	}
	switch r.Op {
	case "produce":
		return client.produce(r)
	case "consumer":
		m := new(member)
		if m.leave, err = client.join(r, m); err == nil {
			members[r.Name] = m
		}
		return nil, err
	case "take":
		return members[r.Name].take(), nil
	case "close":
		members[r.Name].leave()
		delete(members, r.Name)
		return nil, nil
	}
	return nil, fmt.Errorf("no operation %q", r.Op)
}

func serve(conn net.Conn) {
	defer conn.Close()
	members := map[string]*member{}
	requests, replies := json.NewDecoder(conn), json.NewEncoder(conn)
	for r := (request{}); requests.Decode(&r) == nil; r = (request{}) {
		result, err := perform(members, r)
		reply := map[string]any{"result": result}
		if err != nil {
			reply = map[string]any{"error": err.Error()}
		}
		if replies.Encode(reply) != nil {
			break
		}
	}
	for _, m := range members {
		m.leave()
	}
}

func main() {
	listener, err := net.Listen("tcp", net.JoinHostPort(os.Args[1], "0"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("Listening on port %d.\n", listener.Addr().(*net.TCPAddr).Port)
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go serve(conn)
	}
}
