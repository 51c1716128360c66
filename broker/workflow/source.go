package workflow

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
	"github.com/belfry-mq/belfry/wsn/units"
	"github.com/belfry-mq/belfry/wsn/wsdl"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/yamlfile"
)

// Source is an Upload that has been read and checked.
type Source struct {
	Process *bpel.Process
	*Settings
	// SLA is nil if the upload has none.
	SLA    *sla.SLA
	upload *Upload
}

// Gather makes an Upload of a process and of what it imports. Paths have slashes.
func Gather(main string, read func(path string) ([]byte, error)) (*Upload, error) {
	u := &Upload{Main: main, Files: map[string]string{}}
	_, err := bpel.Load(main, func(path string) ([]byte, error) {
		doc, err := read(path)
		if decoded, bad := xml.Mend(doc, ""); err == nil && bad == nil { // or Load says what is wrong
			u.Files[path] = string(decoded)
		}
		return doc, err
	})
	return u, err
}

// Configure gives it the settings in a file, in whatever encoding.
func (u *Upload) Configure(file []byte) (err error) {
	u.Settings, _, err = yamlfile.Parse(file, maxSettingsBytes)
	return err
}

// Read refuses what is invalid or not supported.
func Read(u *Upload) (*Source, error) {
	size := 0
	for _, text := range u.Files {
		size += len(text)
	}
	if len(u.Files) > wsdl.MaxDocuments || size > wsdl.MaxBytes {
		return nil, fmt.Errorf("a process and its imports may be up to %d files, and %s", wsdl.MaxDocuments, units.Bytes(wsdl.MaxBytes))
	}
	process, err := bpel.Load(u.Main, u.read)
	if err != nil {
		return nil, err
	}
	settings, err := readSettings(u.Settings, process)
	if err != nil {
		return nil, SettingsError{err}
	}
	s := &Source{Process: process, Settings: settings, upload: u}
	if u.SLA != "" {
		if s.SLA, err = sla.Parse(u.SLA); err != nil {
			return nil, SLAError{err}
		}
	}
	return s, checkAlarms(u.Main, process)
}

// SettingsError is one in the settings.
type SettingsError struct{ Cause error }

func (e SettingsError) Error() string { return "the settings: " + e.Cause.Error() }

// SLAError is one in the SLA.
type SLAError struct{ Cause error }

func (e SLAError) Error() string { return "the SLA: " + e.Cause.Error() }

// checkAlarms refuses a time that is constant and wrong, which might otherwise show only after days.
func checkAlarms(file string, p *bpel.Process) error {
	var e data.Evaluator
	for _, a := range p.Activities {
		if a.Alarm == nil {
			continue
		}
		for _, x := range []*bpel.Expression{a.Alarm.For, a.Alarm.Every, a.Alarm.Until} {
			if x == nil || x.Reads() != nil {
				continue
			}
			_, f := e.After(x, time.Now())
			if x == a.Alarm.Until {
				_, f = e.Deadline(x)
			}
			if f != nil {
				return fmt.Errorf("%s, %s; a constant needs quotes around it", file, f.Reason)
			}
		}
	}
	return nil
}

// read keeps the numbers of the lines, and drops the declaration, since the text has been decoded.
func (u *Upload) read(path string) ([]byte, error) {
	text, ok := u.Files[path]
	if !ok {
		return nil, fmt.Errorf("%.200s: %w", path, fs.ErrNotExist)
	}
	doc := wsdl.Text(text)
	return append(bytes.Repeat([]byte("\n"), bpel.Lines([]byte(text[:len(text)-len(doc)]))), doc...), nil
}

// CheckPartners says which partner has no address, if one has none.
func (s *Source) CheckPartners() error {
	for _, link := range s.Process.Partners {
		if p := s.Partners[link.Name]; link.Invoked && !link.Assigned && p.Address+p.Service+string(p.Topic) == "" {
			return fmt.Errorf("%s, line %d: the partner link %s has no address in its WSDL: give it one under partners in the settings", s.upload.Main, link.Line, link.Name)
		}
	}
	return nil
}

// Compile also takes the operations that the advertisement of a service declares free of side effects.
func (s *Source) Compile(readOnly func(service string) []string) (*plan.Plan, *plan.Outline) {
	o := plan.Options{Protocol: s.Protocol, FirstProposal: s.FirstProposal, Partners: map[string]plan.Partner{}}
	for name, p := range s.Partners {
		o.Partners[name] = plan.Partner{ReadOnly: slices.Concat(p.ReadOnly, readOnly(p.Service)), Dynamic: p.Service != "", Topic: p.Topic != ""}
	}
	compiled, explanation := plan.Compile(s.Process, o)
	explanation.Rename(s.Name)
	return compiled, explanation
}

// Program returns it as it runs by a plan.
func (s *Source) Program(p *plan.Plan, version int64) *engine.Program {
	return &engine.Program{Process: s.Process, Plan: p, Version: version, Timeout: s.Timeout, Aborts: s.AbortIf}
}
