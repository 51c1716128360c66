package service

import (
	"context"
	"errors"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/wsn"
)

// own returns an instance of this home that the caller owns.
func (s *Services) own(ctx context.Context, id string) (*hosted, error) {
	if i := s.find(id); i != nil && access.Owns(ctx, i.record().Owner) {
		return i, nil
	} else if i != nil && access.Of(ctx).MayServe(i.service) {
		return nil, wsn.AccessDenied.Faultf("the instance belongs to the account %s", i.record().Owner)
	}
	return nil, unknown("instance", id)
}

// Withdraw removes an instance. The calls that it has taken go on.
func (s *Services) Withdraw(ctx context.Context, id string) error {
	i, err := s.own(ctx, id)
	if err != nil {
		return err
	}
	done := s.turns.Take(i.service)
	err = i.remove()
	if done(); err == nil {
		s.home.Confirm(ctx, "")
	}
	return err
}

// remove is called with the service's turn.
func (i *hosted) remove() error {
	if i.find(i.id) != i {
		return nil
	}
	if err := i.closeMailbox(); err != nil {
		return err
	}
	c := new(shard.Command)
	c.Delete(instancePrefix + i.id)
	if err := i.shard.Do(c); err != nil {
		return err
	}
	i.Services.mu.Lock()
	delete(i.hosted, i.id)
	i.Services.mu.Unlock()
	i.retire()
	return nil
}

// Delete removes all that this home has of a service, and reports whether there was anything.
// It discards the calls that wait, and keeps the archive.
func (s *Services) Delete(ctx context.Context, name string) (found bool, err error) {
	if found, err = s.delete(name); found && err == nil {
		s.home.Confirm(ctx, "")
	}
	return found, err
}

func (s *Services) delete(name string) (found bool, err error) {
	defer s.turns.Take(name)()
	defer s.config.Work.forget(name)
	for _, i := range s.hostedOf(name) {
		if err := i.remove(); err != nil {
			return true, err
		}
	}
	for _, p := range s.pullPointsOf(name) {
		if found = found || !p.Archive; !p.Archive {
			if err := s.destroy(p.ID); err != nil {
				return true, err
			}
		}
	}
	record := s.directory.record(name, s.config.Name)
	if record == nil {
		return found, nil
	}
	c := new(shard.Command)
	c.Delete(servicePrefix + name)
	c.Delete(bundlePrefix + name)
	if err := s.shard.Do(c); err != nil {
		return true, err
	}
	s.directory.removeService(record)
	s.home.Exchange.Bulletin.Set(record.noticeKey(), nil, false)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serviceCount--
	return true, nil
}

// destroy ends a PullPoint, whoever owns it, unless it has ended.
func (s *Services) destroy(id string) error {
	if err := s.home.DestroyPullPoint(access.Overseeing(home.AsBroker), id); !errors.Is(err, wsn.ResourceUnknown) {
		return err
	}
	return nil
}
