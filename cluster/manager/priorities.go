package manager

import (
	"fmt"

	"github.com/belfry-mq/belfry/store"
)

// KeptVersions is how many versions of the priorities the manager's replicas have.
const KeptVersions = 20

func prioritiesKey(version uint64) []byte { return fmt.Append(nil, "priorities/", version) }

func (x *Priorities) after(next *Priorities) *Priorities {
	if next == nil || next.Document == x.GetDocument() {
		return x
	}
	return &Priorities{Version: x.GetVersion() + 1, StoredAt: next.StoredAt, Document: next.Document, Summary: next.Summary}
}

// Name returns what tells this version from any other, even from one that a recovered manager has numbered alike.
func (x *Priorities) Name() *Priorities {
	if x == nil {
		return nil
	}
	return &Priorities{Version: x.Version, StoredAt: x.StoredAt}
}

// Is reports whether both have the same Name.
func (x *Priorities) Is(other *Priorities) bool {
	return x.GetVersion() == other.GetVersion() && x.GetStoredAt() == other.GetStoredAt()
}

func (x *Priorities) remember(txn *store.Txn) {
	if x == nil {
		return
	}
	txn.Write(prioritiesKey(x.Version), &Priorities{Version: x.Version, StoredAt: x.StoredAt, Document: x.Document})
	if x.Version > KeptVersions {
		txn.Delete(prioritiesKey(x.Version - KeptVersions))
	}
}

// Recall returns a version of the priorities without its summary, or nil.
func (l *Leader) Recall(version uint64) *Priorities {
	if p := new(Priorities); l.machine.Replica.View().Read(prioritiesKey(version), p) {
		return p
	}
	return nil
}
