// Package workflow turns the files of a WS-BPEL process and its settings into a program for the
// engine, and has the admin API's documents about processes. It is Belfry's own, and no part of the offered API.
package workflow

import (
	"time"

	"github.com/belfry-mq/belfry/broker/workflow/plan"
)

// Path begins that of a process's SOAP address.
const Path = "/processes/"

// Upload is a process that is to be deployed.
type Upload struct {
	// Main is the path of the process among the Files, which has all that it imports too.
	Main  string            `json:"main" required:"true"`
	Files map[string]string `json:"files" required:"true"`
	// Settings is YAML.
	Settings string `json:"settings,omitempty"`
	// SLA is YAML too. Without one, that stays which is in force.
	SLA string `json:"sla,omitempty"`
}

// Process is the latest version of one that is deployed.
type Process struct {
	Name       string        `json:"name"`
	Address    string        `json:"address"`
	Version    int64         `json:"version"`
	DeployedAt time.Time     `json:"deployed_at"`
	Node       string        `json:"node"`
	Protocol   plan.Protocol `json:"protocol"`
	Agents     []string      `json:"agents"`
	// Goal is that of its SLA.
	Goal string `json:"goal,omitempty"`
}

// ProcessDetails is a Process with what each home has of it.
type ProcessDetails struct {
	Process
	Settings string        `json:"settings"`
	Graph    *plan.Outline `json:"graph"`
	// Versions has those that instances run on, and the latest.
	Versions  []Version      `json:"versions"`
	Mailboxes []AgentMailbox `json:"mailboxes"`
	Unreached []string       `json:"unreached,omitempty"`
}

// Version counts the instances of one.
type Version struct {
	Number    int64 `json:"number"`
	Instances int64 `json:"instances"`
}

// AgentMailbox is that of an agent at one home.
type AgentMailbox struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	Node  string `json:"node"`
	// Kept counts the instances of which the agent keeps something.
	Kept        int64 `json:"kept"`
	Backlog     int64 `json:"backlog"`
	DeadLetters int64 `json:"dead_letters"`
}

// ProcessInstance is one that is running.
type ProcessInstance struct {
	ID       string    `json:"id"`
	Process  string    `json:"process"`
	Version  int64     `json:"version"`
	BeganAt  time.Time `json:"began_at"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Correlations has the values of the sets that it has initiated.
	Correlations map[string]string `json:"correlations"`
	// Active has what the coordinator waits for.
	Active []Activity `json:"active"`
}

// Progress is a ProcessInstance with what its agents have done and do.
type Progress struct {
	ProcessInstance
	// Done has the IDs of activities.
	Done []int `json:"done"`
	// Variables has the coordinator's, each cut off after 4 KiB.
	Variables map[string]string `json:"variables"`
	// Graph is that of its version.
	Graph     *plan.Outline `json:"graph"`
	Unreached []string      `json:"unreached,omitempty"`
}

// Activity is one that is under way at an agent.
type Activity struct {
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Line  int    `json:"line"`
	Agent string `json:"agent"`
	Node  string `json:"node"`
	// LastError is that of a call which is being tried again.
	LastError string `json:"last_error,omitempty"`
}
