// Lets the scenarios call rocketmq-client-go; support/driver.py describes the protocol.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// An operation is a struct whose fields are its arguments.
type operation interface {
	run(session) (any, error)
}

var operations = map[string]func() operation{
	"producer":      func() operation { return new(startProducer) },
	"send":          func() operation { return new(send) },
	"transactions":  func() operation { return new(transactions) },
	"responder":     func() operation { return new(startResponder) },
	"request":       func() operation { return new(askForReply) },
	"push_consumer": func() operation { return new(startPush) },
	"pull_consumer": func() operation { return new(startPull) },
	"take":          func() operation { return new(take) },
	"create_topic":  func() operation { return new(createTopic) },
	"close":         func() operation { return new(closeClient) },
}

// A session holds the producers and consumers of one scenario, by name.
type session map[string]interface{ Shutdown() error }

// The arguments that every new producer or consumer takes. The name is also the instance name,
// which gives the client connections of its own, as if it were a separate process.
type identity struct {
	Name, Nameserver, Group string
	Account                 [2]string // A name and a secret; empty ones sign nothing.
}

func (id identity) credentials() primitive.Credentials {
	return primitive.Credentials{AccessKey: id.Account[0], SecretKey: id.Account[1]}
}

type closeClient struct{ Name string }

func (op *closeClient) run(s session) (any, error) {
	defer delete(s, op.Name)
	return nil, s[op.Name].Shutdown()
}

func perform(s session, request json.RawMessage) (any, error) {
	var header struct{ Op string }
	if err := json.Unmarshal(request, &header); err != nil {
		return nil, err
	}
	create, known := operations[header.Op]
	if !known {
		return nil, fmt.Errorf("no operation %q", header.Op)
	}
	op := create()
	if err := json.Unmarshal(request, op); err != nil {
		return nil, err
	}
	return op.run(s)
}

func serve(conn net.Conn) {
	defer conn.Close()
	s := session{}
	requests, replies := json.NewDecoder(conn), json.NewEncoder(conn)
	for {
		var request json.RawMessage
		if requests.Decode(&request) != nil {
			break
		}
		result, err := perform(s, request)
		reply := map[string]any{"result": result}
		if err != nil {
			reply = map[string]any{"error": err.Error()}
		}
		if replies.Encode(reply) != nil {
			break
		}
	}
	for name, client := range s {
		if err := client.Shutdown(); err != nil {
			log.Printf("shutting down %s: %v", name, err)
		}
	}
}

func main() {
	listener, err := net.Listen("tcp", net.JoinHostPort(os.Args[1], "0"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("listening on port %d.\n", listener.Addr().(*net.TCPAddr).Port)
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go serve(conn)
	}
}
