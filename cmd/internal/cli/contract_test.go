package cli

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/wsn/contracttest"
)

func TestContractOfCommands(t *testing.T) {
	contracttest.Check(t, "commands", append(commandFacts(rootCommand(broker.Env{})), append(clientVariables, configVariable)...))
}

// commandFacts has the configuration too: each flag of serve is a key, unless its annotations name another.
func commandFacts(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	facts := []string{path}
	for _, alias := range cmd.Aliases {
		facts = append(facts, path+" is also "+alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		flag := path + " --" + f.Name
		if facts = append(facts, flag+" "+f.Value.Type()); f.Shorthand != "" {
			facts = append(facts, flag+" is also -"+f.Shorthand)
		}
		for _, key := range f.Annotations["key"] {
			facts = append(facts, flag+" has the key "+key)
		}
		for _, field := range f.Annotations["fields"] {
			facts = append(facts, flag+" has the field "+field)
		}
	})
	for _, below := range cmd.Commands() {
		facts = append(facts, commandFacts(below)...)
	}
	return facts
}

// What is stored, and what peers send, is checked here because the commands link all of it.
func TestContractOfFormats(t *testing.T) {
	var facts []string
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		if ours, _ := filepath.Glob("../../../" + file.Path()); ours != nil {
			facts = append(facts, formatFacts(file)...)
		}
		return true
	})
	contracttest.Check(t, "formats", facts)
}

// scope is a file or a message.
type scope interface {
	Messages() protoreflect.MessageDescriptors
	Enums() protoreflect.EnumDescriptors
}

func formatFacts(within scope) (facts []string) {
	for i := range within.Enums().Len() {
		values := within.Enums().Get(i).Values()
		for j := range values.Len() {
			facts = append(facts, strings.TrimPrefix(fmt.Sprint(values.Get(j).FullName(), " = ", values.Get(j).Number()), "belfry."))
		}
	}
	for i := range within.Messages().Len() {
		message := within.Messages().Get(i)
		for j := range message.Fields().Len() {
			f := message.Fields().Get(j)
			kind := f.Kind().String()
			if f.Message() != nil {
				kind = string(f.Message().FullName())
			}
			if f.Cardinality() == protoreflect.Repeated {
				kind = "[]" + kind
			}
			facts = append(facts, strings.ReplaceAll(fmt.Sprint(f.FullName(), " = ", f.Number(), " ", kind), "belfry.", ""))
		}
		facts = append(facts, formatFacts(message)...)
	}
	return facts
}
