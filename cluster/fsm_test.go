package cluster

import (
	"context"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/belfry-mq/belfry/store"
)

type echo struct{}

func (echo) Load()                                  {}
func (echo) Apply(_ *store.Txn, command []byte) any { return string(command) }
func (echo) Lead(context.Context, *Leader)          {}

func TestACommandDoesNothingInAnotherTermThanItWasMadeIn(t *testing.T) {
	folder, err := store.Open(vfs.NewMem(), "data", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	replica, err := folder.Replica("group")
	if err != nil {
		t.Fatal(err)
	}
	f := &fsm{replica: replica, machine: echo{}}
	data := store.Entry{Command: store.Encode(&Proposal{Format: store.Format, Term: 2, Command: []byte("c")})}.Encode().B
	if own, later := f.Apply(&raft.Log{Index: 1, Term: 2, Data: data}), f.Apply(&raft.Log{Index: 2, Term: 3, Data: data}); own != "c" || later != (wrongTerm{}) {
		t.Errorf("got %v in its own term, and %v in a later one", own, later)
	}
}
