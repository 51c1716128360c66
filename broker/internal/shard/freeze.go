package shard

import "github.com/belfry-mq/belfry/store"

// Freeze returns all that the replica has applied, as it is now.
func (r Reader) Freeze() (*store.Frozen, error) { return r.replica.Freeze() }
