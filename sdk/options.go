package sdk

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// A SubscribeOption changes a subscription.
type SubscribeOption func(*subscribeOptions)

type subscribeOptions struct {
	name, receiver     string
	lifetime, lease    time.Duration
	attempts, maxBatch int
	queries            []soap.Query
	subtopics          *bool
	lifetimes          soap.Lifetimes
	orderKey           func(wsn.Message) string
	start              soap.Start
	window             time.Duration
	gzip               bool
	onLoss             func(wsn.Loss)
}

// WithName makes a subscription outlive the process, and collect messages until
// it is deleted. Processes that use the same name share it: each message
// goes to one of them. They must all ask for the same topics.
func WithName(name string) SubscribeOption { return func(o *subscribeOptions) { o.name = name } }

// WithReceiver names this process among those that share a subscription. After
// a crash, a process with the same receiver name gets the unfinished messages
// first, so order is kept. Others get them only when their lease has run out.
// No two running processes may use the same name.
func WithReceiver(name string) SubscribeOption {
	return func(o *subscribeOptions) { o.receiver = name }
}

// WithLease sets how long the messages of a process that has crashed are kept
// from others. The default is 30 seconds. A handler may take longer: a running
// process extends its lease.
func WithLease(d time.Duration) SubscribeOption { return func(o *subscribeOptions) { o.lease = d } }

// WithLifetime sets how long a subscription lasts without a process to renew it.
// The default is 10 minutes, or for ever if it has a name.
func WithLifetime(d time.Duration) SubscribeOption {
	return func(o *subscribeOptions) { o.lifetime = d }
}

// WithAttempts sets how often the handler gets a message before that goes to the
// dead letters. The default is 8, which takes about ten seconds.
func WithAttempts(n int) SubscribeOption { return func(o *subscribeOptions) { o.attempts = n } }

// WithMaxBatch sets the most messages that are fetched or pushed at a time. The default is 100.
func WithMaxBatch(n int) SubscribeOption { return func(o *subscribeOptions) { o.maxBatch = n } }

// WithFilter delivers only the messages for whose payload an XPath 1.0 expression
// is true. Its prefixes are those of namespaces, which may be nil.
func WithFilter(expression string, namespaces map[string]string) SubscribeOption {
	return func(o *subscribeOptions) {
		o.queries = append(o.queries, soap.Query{Text: expression, Namespaces: namespaces})
	}
}

// WithSelector delivers only the messages for whose properties an SQL-92 condition, as
// in JMS, is true: "region IN ('eu', 'us') AND total > 100".
func WithSelector(condition string) SubscribeOption { return withQuery(soap.BySQL, condition) }

// WithTags delivers only the messages that have all of some properties: "region=eu, floor=3".
func WithTags(tags string) SubscribeOption { return withQuery(soap.ByTags, tags) }

// WithSource delivers only the events of the camera or producer that the broker follows under that name.
func WithSource(name string) SubscribeOption {
	return WithSelector(onvif.FromSource(name).Text)
}

// WithTopicRegex delivers only the messages in whose topic, as it is written here, a regular expression of package regexp finds a match.
func WithTopicRegex(expression string) SubscribeOption { return withQuery(soap.ByRegex, expression) }

func withQuery(about soap.Subject, text string) SubscribeOption {
	return func(o *subscribeOptions) { o.queries = append(o.queries, soap.Query{About: about, Text: text}) }
}

// WithSince begins with the archived messages from a time on, and then goes on live, with no gap or repeat between
// the two. A subscription with a name goes back once for each time that it is given: the same again changes nothing.
func WithSince(t time.Time) SubscribeOption { return func(o *subscribeOptions) { o.start.Since = t } }

// WithAfter is [WithSince] for the messages after the one with an id.
func WithAfter(id string) SubscribeOption { return func(o *subscribeOptions) { o.start.After = id } }

// WithReorderWindow has the broker hold messages for a while, up to 5 minutes, so that
// those from several nodes come in the order of their Published times, within each class.
func WithReorderWindow(d time.Duration) SubscribeOption {
	return func(o *subscribeOptions) { o.window = d }
}

// WithGzip has deliveries compressed, which pays on a slow line.
func WithGzip() SubscribeOption { return func(o *subscribeOptions) { o.gzip = true } }

// WithSubtopics says whether a topic includes those below it. The default is the broker's.
func WithSubtopics(include bool) SubscribeOption {
	return func(o *subscribeOptions) { o.subtopics = &include }
}

// WithMessageLifetime sets how long messages of some classes may wait for the
// subscriber, or those of all others if it names none. The default is the broker's.
// A subscription with a name keeps its lifetimes until it is given others.
func WithMessageLifetime(d time.Duration, classes ...string) SubscribeOption {
	return func(o *subscribeOptions) {
		if o.lifetimes == nil {
			o.lifetimes = soap.Lifetimes{}
		}
		if len(classes) == 0 {
			o.lifetimes[""] = d
		}
		for _, class := range classes {
			o.lifetimes[class] = d
		}
	}
}

// WithNewestOnly acknowledges a message unseen if one that was published later has
// been handled for the same key. An alarm can overtake an older "cleared" of a lower
// class, and this keeps that from having the last word.
//
// The key says what a message is about, such as its sensor; a message with an empty
// key is never dropped. With a nil function the key is the topic and the producer.
// The process remembers the last 100,000 keys, and forgets them when it ends.
func WithNewestOnly(key func(wsn.Message) string) SubscribeOption {
	if key == nil {
		key = sourceOf
	}
	return func(o *subscribeOptions) { o.orderKey = key }
}

func readOptions(options []SubscribeOption) (subscribeOptions, error) {
	o := subscribeOptions{lease: 30 * time.Second, attempts: 8}
	for _, option := range options {
		option(&o)
	}
	if o.name == "" && o.lifetime == 0 {
		o.lifetime = 10 * time.Minute
	}
	if o.lifetime < 0 || o.lease <= 0 || o.attempts < 1 || o.maxBatch < 0 || o.window < 0 {
		return o, fmt.Errorf("%w option: a lifetime, a lease, a batch, a window and the attempts must be positive", ErrInvalid)
	}
	for class, d := range o.lifetimes {
		if err := checkName("class", class); err != nil || d <= 0 {
			return o, cmp.Or(err, fmt.Errorf("%w option: a message's lifetime must be positive", ErrInvalid))
		}
	}
	for _, q := range o.queries {
		if err := q.Check(); err != nil {
			return o, fmt.Errorf("%w %w", ErrInvalid, err)
		}
		for prefix, space := range q.Namespaces {
			if !xml.IsNCName(prefix) || space == "" {
				return o, fmt.Errorf("%w filter: the prefix %q cannot stand for %q", ErrInvalid, prefix, space)
			}
		}
	}
	return o, errors.Join(checkName("name", o.name), checkName("receiver", o.receiver), checkName("message id", o.start.After))
}

// checkName refuses padding too, which the broker would trim.
func checkName(what, name string) error {
	if strings.TrimSpace(name) != name {
		return fmt.Errorf("%w %s %q: it begins or ends with white space", ErrInvalid, what, name)
	}
	return checkIdentifier(what, name)
}
