package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/ledger"
)

const (
	paperClusters, paperClusterSize = 6, 2
	paperPublishers, paperMessages  = 50, 5000
)

type paperResult struct {
	// Seconds runs from the first request to the last delivery.
	Seconds float64 `json:"seconds"`
	ledger.Tally
}

func paperCommand() *cobra.Command {
	return command("paper", "Send 5,000 notifications from 50 publishers through 12 nodes in 6 clusters", belfry, paper)
}

// paper has one size, which is quick.
func paper(ctx context.Context, l lab) (any, error) {
	r, err := rig.StartOverlay(ctx, l.binary, rig.Clusters(paperClusters, paperClusterSize), rig.PortsFrom(0))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*ledger.Patience)
	defer cancel()
	book := ledger.New("paper", paperPublishers)
	for i := paperClusterSize - 1; i < len(r.Nodes); i += paperClusterSize { // the last node of each cluster
		client, err := rig.NewClient(r.Nodes[i].URL)
		if err == nil {
			_, err = book.Subscriber("the subscriber at "+r.Nodes[i].Name).Subscribe(ctx, client)
		}
		if err != nil {
			return nil, err
		}
	}
	client, err := rig.NewClient(r.Nodes[0].URL)
	if err != nil {
		return nil, err
	}

	began, failures := time.Now(), make([]error, paperPublishers)
	var publishing sync.WaitGroup
	for i, p := range book.Publishers {
		publishing.Go(func() {
			for sent := 0; sent < paperMessages/paperPublishers && failures[i] == nil; sent++ {
				failures[i] = p.Publish(ctx, client, 1, 0)
			}
		})
	}
	publishing.Wait()
	err = book.Drain(ctx, book.Subscribers()...)
	result := paperResult{seconds(time.Since(began)), book.Tally()}
	return result, errors.Join(errors.Join(failures...), err, result.Err())
}
