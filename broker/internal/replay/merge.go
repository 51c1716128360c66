package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/belfry-mq/belfry/broker/internal/home"
)

func (r *Replays) ask(ctx context.Context, at string, q *Question) (*Page, error) {
	page := new(Page)
	if err := r.config.Node.Call(ctx, at, service, q, page); err != nil {
		return nil, fmt.Errorf("the archives of the home %s cannot be read: %w", at, err)
	}
	return page, nil
}

// askAll returns the tracks of the homes that answer, and names the others.
func (r *Replays) askAll(ctx context.Context, q *Question) (tracks []*home.Track, silent []string, err error) {
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, g := range r.config.Node.Roster().Homes() {
		asking.Go(func() {
			page, failure := r.ask(ctx, g.Name, q)
			mu.Lock()
			defer mu.Unlock()
			if tracks = append(tracks, page.GetTracks()...); failure != nil {
				silent, err = append(silent, g.Name), failure
			}
		})
	}
	asking.Wait()
	return tracks, silent, err
}

// merge reads some tracks as one, by their stamps. Each track says how far it has been taken.
type merge struct {
	*Replays
	question *Question
	readers  []*reader
	// missed counts by lane what has left an archive too soon.
	missed map[uint32]uint64
}

type reader struct {
	*home.Track
	// page is nil unless some of it is still to be taken.
	page *Page
}

// head is a stamp that none of its further messages is below.
func (t *reader) head() int64 {
	if t.page != nil {
		return t.page.Entries[0].Stamp
	}
	return t.Reached
}

func (r *Replays) newMerge(tracks []*home.Track, q *Question) *merge {
	m := &merge{Replays: r, question: q, missed: map[uint32]uint64{}}
	for _, t := range tracks {
		m.readers = append(m.readers, &reader{Track: t})
	}
	return m
}

// earliest returns the one to read from next, or nil at the end.
func (m *merge) earliest() *reader {
	if m.readers = slices.DeleteFunc(m.readers, func(t *reader) bool { return t.Next >= t.End }); len(m.readers) == 0 {
		return nil
	}
	return slices.MinFunc(m.readers, func(a, b *reader) int { return cmp.Compare(a.head(), b.head()) })
}

// take returns the next message of the earliest, or nil if it has only got a page.
func (m *merge) take(ctx context.Context, t *reader) (*Entry, error) {
	var e *Entry
	if t.page != nil {
		e, t.page.Entries = t.page.Entries[0], t.page.Entries[1:]
		t.Next, t.Reached = e.Number+1, e.Stamp
	} else if m.config.Node.Roster().Gone(t.Shelf.Home) {
		t.page = &Page{Next: t.End, Missed: gap(t.Next, t.End)}
	} else if page, err := m.ask(ctx, t.Shelf.Home, &Question{Track: t.Track, Topics: m.question.Topics, Id: m.question.Id}); err != nil {
		return nil, err
	} else {
		t.page = page
	}
	m.missed[t.Shelf.Priority] += t.page.Missed
	if t.Next, t.page.Missed = t.Next+t.page.Missed, 0; len(t.page.Entries) == 0 {
		t.Next, t.Reached, t.page = t.page.Next, t.page.Reached, nil
	}
	return e, nil
}
