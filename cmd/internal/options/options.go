// Package options lets a file and BELFRY_* variables say whatever a command's flags
// can. All that it knows of an option it learns from the flag: its name, its type,
// and the word in back quotes in its help, as in `file`.
package options

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
)

// Source is where a value was given. A greater one takes precedence.
type Source int

// The sources.
const (
	Default Source = iota
	File
	Variable
	Flag
)

func (s Source) String() string { return [...]string{"default", "file", "variable", "flag"}[s] }

// Entry is one value for a flag, as the command line would have it. A list has an entry for each item.
type Entry struct {
	Flag, Text string
	Source     Source
	// Where is the flag, the variable, or the file and line.
	Where string
}

// Entries are applied in their order.
type Entries []Entry

// Record returns what will have the entries of the command line, once flags has parsed it.
func Record(flags *pflag.FlagSet) *Entries {
	entries := new(Entries)
	flags.VisitAll(func(f *pflag.Flag) {
		if f.DefValue == "[]" || f.DefValue == "0s" { // pflag hides these by the value's type
			f.DefValue = ""
		}
		f.Value = recorder{f.Value, f.Name, entries}
	})
	return entries
}

type recorder struct {
	pflag.Value
	flag    string
	entries *Entries
}

func (r recorder) Set(text string) error {
	if usual, err := normalize(r.Type(), text); err == nil {
		text = usual
	}
	*r.entries = append(*r.entries, Entry{r.flag, text, Flag, "--" + r.flag})
	return r.Value.Set(text)
}

// InForce returns, for each flag, the entries of the source that takes precedence.
// So a list replaces another, and is not added to it.
func (entries Entries) InForce() Entries {
	best := map[string]Source{}
	for _, e := range entries {
		best[e.Flag] = max(best[e.Flag], e.Source)
	}
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Source < best[e.Flag] })
}

// Of returns the entries of one flag.
func (entries Entries) Of(flag string) Entries {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Flag != flag })
}

// Apply sets the flags. Its error names each entry that is wrong.
func (entries Entries) Apply(flags *pflag.FlagSet) error {
	var problems []error
	for _, e := range entries {
		f := flags.Lookup(e.Flag)
		text, err := normalize(f.Value.Type(), e.Text)
		if e.Source == Flag { // which the flag has taken before
			text, err = e.Text, nil
		}
		if err == nil {
			err = f.Value.Set(text)
		}
		if f.Changed = true; err != nil {
			problems = append(problems, fmt.Errorf("%s: %s: %.300w", e.Where, keyOf(f), err))
		}
	}
	return errors.Join(problems...)
}
