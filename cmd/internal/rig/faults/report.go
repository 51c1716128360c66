package faults

import (
	"fmt"

	"github.com/belfry-mq/belfry/cmd/internal/rig/ledger"
)

// Report sums up the runs.
type Report struct {
	Runs int `json:"runs"`
	ledger.Tally
	// Workflows counts the instances that have run.
	Workflows int `json:"workflows"`
	// Moves counts those of their agents, and BrokenMoves those in which one end was killed on purpose.
	Moves       int `json:"moves"`
	BrokenMoves int `json:"broken_moves"`
	// Faults counts those that struck, by kind.
	Faults map[string]int `json:"faults"`
	// Compared counts the replicas that were found equal to the others of their shard.
	Compared    int       `json:"replicas_compared"`
	FailedSeeds []uint64  `json:"failed_seeds,omitempty"`
	Takeover    Takeovers `json:"takeover"`
}

// Takeovers sums up the runs in which outside backups took over. They count nowhere else.
type Takeovers struct {
	Runs         int `json:"runs"`
	Acknowledged int `json:"acknowledged"`
	Lost         int `json:"lost"`
	Repeated     int `json:"repeated"`
	// LagS and SlackS are the longest. BeyondLag counts the lost and repeated copies that those of their run do not excuse.
	SlackS    float64 `json:"slack_s"`
	LagS      float64 `json:"lag_s"`
	BeyondLag int     `json:"beyond_lag"`
}

func (r *Report) add(played *run, tally ledger.Tally) {
	if t := &r.Takeover; played.schedule.takesOver() {
		t.Runs++
		t.Acknowledged += tally.Acknowledged
		t.Lost += tally.Lost + tally.Excused.Lost
		t.Repeated += tally.Repeated + tally.Excused.Repeated
		t.BeyondLag += tally.Lost + tally.Repeated
		t.LagS = max(t.LagS, float64(played.lag.Milliseconds())/1000)
		t.SlackS = max(t.SlackS, float64(played.slack.Milliseconds())/1000)
		return
	}
	r.Runs, r.Workflows = r.Runs+1, r.Workflows+played.instances
	r.Moves, r.BrokenMoves = r.Moves+played.moves, r.BrokenMoves+played.brokenMoves
	r.Add(tally)
	for _, kind := range played.struck {
		r.Faults[kind]++
	}
}

func (r *Report) played() int { return r.Runs + r.Takeover.Runs }

// Failure is a broken promise, or a run that could not go on.
type Failure struct {
	Schedule Schedule
	// Journal says what was done to whom, and Dir has the nodes' logs and data.
	Journal, Dir string
	Err          error
}

func (f *Failure) Error() string {
	return fmt.Sprintf("%v\nfailed: %v\n%sThe nodes' logs and data are kept in %s", f.Schedule, f.Err, f.Journal, f.Dir)
}
