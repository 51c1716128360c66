package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/cmd/internal/options"
	"github.com/belfry-mq/belfry/wsn/units"
)

// setup is what a broker is started with. A flag that is added here is a
// variable and a key of the configuration file too.
type setup struct {
	flags    *pflag.FlagSet
	entries  options.Entries
	config   broker.Config
	warnings []string

	// complete turns these into parts of config.
	logLevel              slog.Level
	logFormat, tokenFile  string
	destinations, sources []string
}

func newSetup() *setup {
	s := &setup{flags: pflag.NewFlagSet("serve", pflag.ContinueOnError), config: broker.Config{
		Overlay: broker.DefaultOverlay(), Limits: broker.DefaultLimits(), Settings: map[string]string{}, Aggregates: map[string]string{},
	}}
	flags, config := s.flags, &s.config
	flags.SortFlags = false
	flags.StringVar(&config.Listen, "listen", "127.0.0.1:8470", "`HOST:PORT` for SOAP, the admin API and metrics")
	flags.StringVar(&config.DataDir, "data", "belfry-data", "`folder` that holds the broker's state")
	flags.TextVar(&s.logLevel, "log-level", slog.LevelInfo, "least `level` that is logged: debug, info, warn or error")
	flags.StringVar(&s.logFormat, "log-format", "text", "`format` of the log: text or json")
	addOverlay(flags, &config.Overlay, &s.tokenFile)
	addStored(flags, config)
	addSources(flags, &s.sources)
	flags.StringVar(&config.AdvertiseURL, "advertise-url", "", "`URL` that begins every address handed out, behind a proxy or NAT")
	flags.StringArrayVar(&config.BrokerPaths, "broker-path", nil, "a further `path` for the NotificationBroker endpoint")
	flags.StringArrayVar(&config.PullPointPaths, "pullpoint-path", nil, "a further `path` for the CreatePullPoint endpoint")
	flags.BoolVar(&config.Strict, "strict", false, "refuse the departures from the standards that are otherwise tolerated")
	addAccess(flags, &config.Access)
	addOutbound(flags, &config.Outbound, &s.destinations)
	addLimits(flags, &config.Limits)
	return s
}

// complete does what is left once the flags are set.
func (s *setup) complete(log io.Writer) error {
	config, overlay := &s.config, &s.config.Overlay
	var logErr, tokenErr error
	config.Log, logErr = newLogger(log, s.logFormat, s.logLevel)
	overlay.Token, tokenErr = readToken(s.tokenFile)
	problems := []error{logErr, tokenErr}
	if overlay.Token != "" && len(overlay.Token) < 16 {
		s.warnings = append(s.warnings, "the join token is short enough to be guessed: use a long random one")
	}
	if !s.flags.Changed("outbound-only") {
		overlay.OutboundOnly = overlay.PeerProxy != ""
	}
	if config.DataDir == "" {
		problems = append(problems, errors.New("--data is empty: name a folder, or leave it out"))
	}
	if len(overlay.Roles) == 0 {
		problems = append(problems, errors.New("--roles is empty: give any of access, routing and manager"))
	}
	for _, setting := range broker.Settings() {
		if flag := s.flags.Lookup(setting.Name); flag.Changed {
			config.Settings[setting.Name] = flag.Value.String()
		}
	}
	for _, text := range s.destinations {
		d, err := parseDestination(text)
		config.Outbound.Destinations, problems = append(config.Outbound.Destinations, d), append(problems, err)
	}
	for _, text := range s.sources {
		source, err := parseSource(text)
		config.Sources, problems = append(config.Sources, source), append(problems, err)
	}
	return errors.Join(problems...)
}

func addStored(flags *pflag.FlagSet, config *broker.Config) {
	for _, s := range broker.Settings() {
		if s.Default == "false" {
			flags.Bool(s.Name, false, s.Help+" (stored)")
		} else {
			flags.String(s.Name, s.Default, s.Help+" (stored)")
		}
	}
	flags.StringArrayVar(&config.TopicFiles, "topic-namespaces", nil, "topic namespace `file`, or a folder of them, to load (stored)")
	flags.Func("aggregate", "`NAME=TOPICS`: one name for a union of topics (stored)", func(text string) error {
		name, members, ok := options.CutName(text)
		if !ok {
			return errors.New("write NAME=TOPICS, as in alarms='{urn:fire}alarm//.|{urn:gas}leak'")
		}
		config.Aggregates[name] = members
		return nil
	})
	options.AsMap(flags.Lookup("aggregate"), "aggregates")
	flags.StringVar(&config.PriorityFile, "priorities", "", "`file` of priority rules to load (stored)")
}

func addLimits(flags *pflag.FlagSet, l *broker.Limits) {
	flags.Var((*units.Bytes)(&l.RequestBytes), "max-request", "largest request")
	flags.IntVar(&l.Messages, "max-messages", l.Messages, "most messages in a request")
	flags.IntVar(&l.Depth, "max-depth", l.Depth, "deepest nesting of XML")
	flags.IntVar(&l.Attributes, "max-attributes", l.Attributes, "most attributes of an element")
	flags.IntVar(&l.Namespaces, "max-namespaces", l.Namespaces, "most namespace declarations in scope")
	flags.IntVar(&l.ExpressionBytes, "max-expression", l.ExpressionBytes, "most bytes in an expression")
	flags.Var((*units.Bytes)(&l.BytesInFlight), "max-bytes-in-flight", "memory for requests, and as much for replies")
	flags.IntVar(&l.Connections, "max-connections", l.Connections, "most connections from clients")
	flags.Var((*units.Bytes)(&l.FreeDiskBytes), "min-free-disk", "free disk below which publishers get 503")
	flags.DurationVar(&l.HeaderTimeout, "header-timeout", l.HeaderTimeout, "time for a request's headers to arrive")
	flags.DurationVar(&l.BodyTimeout, "body-timeout", l.BodyTimeout, "time for a whole request to arrive, and for a reply to leave")
	flags.DurationVar(&l.PushTimeout, "push-timeout", l.PushTimeout, "time for a consumer to answer")
	flags.DurationVar(&l.RetryMax, "retry-max", l.RetryMax, "longest pause between tries of a consumer")
}

func newLogger(w io.Writer, format string, level slog.Level) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: level}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("--log-format is %q, and neither text nor json", format)
}
