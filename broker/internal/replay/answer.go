package replay

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

const service = "archive"

// A page looks at no more than this.
const pageCount, pageBytes = 512, 512 << 10

func (r *Replays) answer(_ context.Context, _ *peer.Stream, q *Question) (page *Page, err error) {
	var wanted selection
	for _, text := range q.Topics {
		e, err := topics.ParseText(text)
		if err != nil {
			return nil, peer.Refusef("%v", err)
		}
		wanted = append(wanted, e)
	}
	switch {
	case q.States != nil:
		page = r.states(q, wanted)
	case q.Track != nil:
		page = r.page(q, wanted)
	default:
		page = r.tracks(q)
	}
	if r.home.Ended() || q.Cut && !r.home.StillLeads() {
		return nil, cluster.ErrNotLeader
	}
	return page, nil
}

// selection has expressions that must all select a topic.
type selection []topics.Expression

func (s selection) has(body *home.Body) bool {
	steps, _ := wsn.Topic(body.Topic).Steps() // as they were where it was published
	return !slices.ContainsFunc(s, func(e topics.Expression) bool { return !e.Matches(steps) })
}

func (r *Replays) tracks(q *Question) *Page {
	page := new(Page)
	note := func(term, era uint64) {
		for _, archive := range r.home.Archives() {
			for _, lane := range r.home.Mailbox(archive.Mailbox).GetLanes() {
				shelf := &home.Shelf{Home: r.config.Name, Mailbox: archive.Mailbox, Priority: lane.Priority, Term: term, Era: era}
				page.Tracks = append(page.Tracks, &home.Track{Shelf: shelf, Next: lane.Head, End: lane.Next})
			}
		}
	}
	if q.Cut {
		r.home.EndEra(note)
	} else {
		note(0, 0)
	}
	page.Tracks = slices.DeleteFunc(page.Tracks, func(t *home.Track) bool { return !r.seek(t, q.Since) })
	return page
}

func (r *Replays) list(t *home.Track, from uint64, count int) []mailbox.Waiting {
	lane := t.Shelf.Priority
	return r.shard.Mailboxes.List(t.Shelf.Mailbox, mailbox.Query{From: mailbox.Cursor{lane: from}, Until: mailbox.Cursor{lane: t.End}, MaxCount: count, MaxBytes: pageBytes})
}

// seek moves a track to its first message from a stamp on, and reports whether there is one.
func (r *Replays) seek(t *home.Track, since int64) bool {
	for high := t.End; t.Next < high; {
		middle := t.Next + (high-t.Next)/2
		if items := r.list(t, middle, 1); len(items) == 0 || items[0].PublishedAt >= since/int64(time.Millisecond) {
			high = middle
		} else {
			t.Next = items[0].Position.Number + 1
		}
	}
	for items := r.list(t, t.Next, 16); len(items) > 0; items = r.list(t, items[len(items)-1].Position.Number+1, 16) {
		for item, body := range r.shard.Mailboxes.Bodies(t.Shelf.Mailbox, items) {
			if stamp := home.DecodeBody(body).PublishedAt; stamp >= since {
				t.Next, t.First, t.Reached = item.Position.Number, stamp, stamp
				return true
			}
		}
	}
	return false
}

func (r *Replays) page(q *Question, wanted selection) *Page {
	t := q.Track
	page, items := &Page{Next: t.Next, Reached: t.Reached}, r.list(t, t.Next, pageCount)
	for item, stored := range r.shard.Mailboxes.Bodies(t.Shelf.Mailbox, items) {
		body := home.DecodeBody(stored)
		if page.Next != item.Position.Number && page.Next != t.Next { // so that a gap is always at the start of a page
			return page
		}
		page.Missed += gap(page.Next, item.Position.Number)
		page.Next, page.Reached = item.Position.Number+1, body.PublishedAt
		if wanted.has(body) && (q.Id == "" || soap.UUID([16]byte(body.Id)) == q.Id) {
			page.Entries = append(page.Entries, &Entry{Number: item.Position.Number, Stamp: body.PublishedAt, Body: bytes.Clone(stored)})
		}
	}
	if len(items) == 0 {
		page.Missed, page.Next = gap(t.Next, t.End), t.End
	}
	return page
}

// gap counts the numbers from one up to another. Between two incarnations of a home they jump, and nothing is missing.
func gap(from, to uint64) uint64 {
	if mailbox.IncarnationOf(from) != mailbox.IncarnationOf(to) {
		return 0
	}
	return to - from
}
