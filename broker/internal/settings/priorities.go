package settings

import (
	"io"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/pde"
)

// ReadPriorities checks a file of priority rules, and returns it as the manager is to get it.
func ReadPriorities(file io.Reader) (*manager.Priorities, error) {
	document, err := io.ReadAll(io.LimitReader(file, pde.MaxDocumentBytes+1))
	if err != nil {
		return nil, err
	}
	rules, err := pde.Parse(document)
	if err != nil {
		return nil, err
	}
	return &manager.Priorities{Document: rules.Document}, nil
}

// ParsePriorities reads a stored document, which is empty if there are no rules.
func ParsePriorities(document string) (*pde.Rules, error) {
	if document == "" {
		return pde.None().Rules(), nil
	}
	return pde.Parse([]byte(document))
}

// maxSummaryBytes is where a node makes a summary sooner than it could be sent one.
const maxSummaryBytes = 256 << 10

// Summarise returns the summary of a stored document, or nil if it is too large to distribute.
func Summarise(document string) ([]byte, error) {
	rules, err := ParsePriorities(document)
	if err != nil || rules.SummaryBytes() > maxSummaryBytes {
		return nil, err
	}
	return rules.Summarise(), nil
}

// EngineOf returns the engine for what the manager has distributed. After an error it has no rules.
func EngineOf(p *manager.Priorities) (*pde.Engine, error) {
	rules, err := ParsePriorities(p.GetDocument())
	if err != nil || p.GetDocument() == "" {
		return pde.None(), err
	}
	engine, err := pde.NewEngine(rules, p.Summary)
	if err != nil { // there is none, or the manager is of another release
		return pde.NewEngine(rules, rules.Summarise())
	}
	return engine, nil
}
