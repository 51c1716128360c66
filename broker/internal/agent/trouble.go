package agent

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/status"
	"github.com/belfry-mq/belfry/broker/workflow"
)

// failingFor is how long a call fails before that is a trouble.
const failingFor = 3 * time.Second

// Troubles returns the partners whose calls this home has long been trying, each once.
func (a *Agents) Troubles() []status.Problem {
	problems := map[string]status.Problem{}
	for _, w := range a.all() {
		w.mu.Lock()
		for _, calls := range w.calls {
			for _, c := range calls {
				if c != nil && c.lastError.Load() != nil && time.Since(c.began) > failingFor {
					who := fmt.Sprintf("the partner %s of the process %s", c.partner, w.Process)
					problems[who] = status.Problem{What: who + " fails: " + *c.lastError.Load(), Resource: workflow.Path + w.Process + "/instances"}
				}
			}
		}
		w.mu.Unlock()
	}
	return slices.Collect(maps.Values(problems))
}
