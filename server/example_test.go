package server_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/server"
)

func ExampleStart() {
	dir, err := os.MkdirTemp("", "echolog")
	if err == nil {
		defer os.RemoveAll(dir)
		err = createTopicIn(context.Background(), dir)
	}
	fmt.Println("error:", err)
	// Output:
	// created orders
	// error: <nil>
}

func createTopicIn(ctx context.Context, dir string) (err error) {
	broker, err := server.Start(ctx, server.Config{
		DataDir: dir,
		Listen:  []string{"127.0.0.1:0"}, // Port 0 picks a free one.
		Logger:  slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Stop(ctx)) }()

	c, err := client.Dial(ctx, client.Config{Brokers: []string{broker.Addr()}})
	if err != nil {
		return err
	}
	defer c.Close()
	topic, err := c.CreateTopic(ctx, client.TopicSpec{Name: "orders"})
	if err != nil {
		return err
	}
	fmt.Println("created", topic.Name)
	return nil
}
