package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/cmd/internal/options"
	"github.com/belfry-mq/belfry/wsn/secret"
)

func addOutbound(flags *pflag.FlagSet, o *broker.Outbound, destinations *[]string) {
	flags.StringSliceVar(&o.Allow, "outbound-allow", nil, "the only `addresses`, ranges and host names that the broker may call for its clients")
	flags.StringSliceVar(&o.Deny, "outbound-deny", nil, "`addresses`, ranges and host names that it may not call")
	flags.StringVar(&o.CAFile, "outbound-ca", "", "`file` with further authorities of consumers' certificates")
	flags.StringVar(&o.Proxy, "outbound-proxy", "", "`URL` of an HTTP proxy for those calls, or none (default: $HTTP_PROXY and $HTTPS_PROXY)")
	flags.StringVar(&o.NoProxy, "outbound-no-proxy", "", "`HOST,...` that are called without it (default: $NO_PROXY)")
	flags.StringArrayVar(destinations, "destination", nil, "`URL,KEY=VALUE,...`: how to call a host or the URLs below one; the keys are "+strings.Join(destinationKeys, ", "))
	options.AsRecords(flags.Lookup("destination"), "destinations", destinationKeys, []string{"ca", "cert", "key", "password-file", "bearer-file"})
}

func fieldsOf(d *broker.Destination) map[string]*string {
	return map[string]*string{
		"ca": &d.CAFile, "cert": &d.CertFile, "key": &d.KeyFile, "proxy": &d.Proxy,
		"user": &d.User, "password-file": &d.PasswordFile, "password-variable": &d.PasswordVariable,
		"bearer-file": &d.BearerFile, "bearer-variable": &d.BearerVariable,
	}
}

var destinationKeys = slices.Sorted(maps.Keys(fieldsOf(new(broker.Destination))))

func parseDestination(text string) (d broker.Destination, err error) {
	d.To, err = parseRecord("destination", text, fieldsOf(&d))
	return d, err
}

// parseRecord fills in some fields from NAME,KEY=VALUE,... It is not the flag's own Set, whose errors pflag would print with the whole text.
func parseRecord(what, text string, into map[string]*string) (name string, err error) {
	name, fields, err := options.Fields(text)
	if err != nil {
		return name, fmt.Errorf("a %s is wrong: %w", what, err)
	}
	for _, field := range fields {
		switch value := into[field[0]]; {
		case value == nil:
			err = fmt.Errorf("the key %.40q is unknown; there are %s", field[0], strings.Join(slices.Sorted(maps.Keys(into)), ", "))
		case *value != "":
			err = fmt.Errorf("%s is given twice", field[0])
		case field[1] == "":
			err = fmt.Errorf("%s is empty", field[0])
		default:
			*value = field[1]
			continue
		}
		return name, fmt.Errorf("the %s %.100q: %w", what, secret.Hide(name), err)
	}
	return name, nil
}

// refusePasswords keeps those of proxies out of process lists.
func refusePasswords(commandLine options.Entries) error {
	for _, e := range commandLine {
		proxy := e.Text
		if e.Flag == "destination" {
			d, _ := parseDestination(e.Text) // its error is reported later
			proxy = d.Proxy
		} else if e.Flag != "outbound-proxy" {
			continue
		}
		if secret.Hide(proxy) != proxy {
			return errors.New(e.Where + " has a password, which anyone can read in the list of processes: give it in a variable or the configuration file")
		}
	}
	return nil
}
