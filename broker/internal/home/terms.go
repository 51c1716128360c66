package home

import (
	"math"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// termsOf returns what a request asks for, but for its target.
func termsOf(request *soap.Subscribe, subtopics bool) *Terms {
	if request.Subtopics != nil {
		subtopics = *request.Subtopics
	}
	return &Terms{
		Topics: convert(request.Topics, topics.Expression.String), Subtopics: subtopics,
		Raw: request.UseRaw, CloudEvents: request.CloudEvents, MaxBatch: uint32(min(request.MaxBatch, math.MaxInt32)),
		Gzip: request.Gzip, Reliable: string(request.Reliable), ReorderMs: Millis(request.ReorderWindow),
		Queries: convert(request.Queries, func(q soap.Query) *Query {
			return &Query{About: uint32(q.About), Text: q.Text, Namespaces: q.Namespaces, ItemFilter: q.ItemFilter}
		}),
	}
}

func (x *Terms) queries() []soap.Query {
	return convert(x.Queries, func(q *Query) soap.Query {
		return soap.Query{About: soap.Subject(q.About), Text: q.Text, Namespaces: q.Namespaces, ItemFilter: q.ItemFilter}
	})
}

// Filters returns the queries for people.
func (x *Terms) Filters() []string { return convert(x.queries(), soap.Query.String) }

// selection returns the topic expressions as they are matched.
func (x *Terms) selection() []topics.Expression { return selection(x.Topics, x.Subtopics) }

func selection(texts []string, subtopics bool) []topics.Expression {
	expressions := convert(texts, storedExpression)
	if subtopics {
		return convert(expressions, topics.Expression.WithSubtopics)
	}
	return expressions
}

func storedExpression(text string) topics.Expression {
	expression, err := topics.ParseText(text)
	store.Must(err)
	return expression
}

// Request returns the one that would make the subscription again.
func (x *Subscription) Request() *soap.Subscribe {
	request := &soap.Subscribe{
		Consumer: *x.Consumer.Endpoint(), Topics: convert(x.Terms.Topics, storedExpression), Queries: x.Terms.queries(),
		Style: x.Label.Style.style(), UseRaw: x.Terms.Raw, CloudEvents: x.Terms.CloudEvents, MaxBatch: int(x.Terms.MaxBatch),
		Termination: soap.Termination{At: shard.Time(x.EndsAt)},
		Gzip:        x.Terms.Gzip, Reliable: soap.Reliability(x.Terms.Reliable), ReorderWindow: time.Duration(x.Terms.ReorderMs) * time.Millisecond,
	}
	request.Lifetimes = soap.Lifetimes{}
	for class, ms := range x.LifetimesMs {
		request.Lifetimes[class] = time.Duration(ms) * time.Millisecond
	}
	if x.Terms.Subtopics {
		request.Subtopics = new(true)
	}
	return request
}

// Request returns the one that would make the registration again.
func (x *Registration) Request() *soap.RegisterPublisher {
	return &soap.RegisterPublisher{
		Publisher: x.Publisher.Endpoint(), Topics: convert(x.Topics, storedExpression), Styles: convert(x.Styles, (*Style).style),
		Demand: x.Demand, Termination: soap.Termination{At: shard.Time(x.EndsAt)},
	}
}
