package faults

import "fmt"

// mustBeZero has the metrics of copies that wait, or have left a mailbox in a way
// that no run gives a cause for.
var mustBeZero = []string{"backlog_messages", "messages_expired_total", "messages_evicted_total", "messages_dead_lettered_total"}

// audit waits until every mailbox is empty, so that no repeat is still to come.
func (r *run) audit() error {
	for _, m := range r.all() {
		err := until(r.ctx, "at "+m.Name, func() error {
			metrics, err := m.Metrics(r.ctx)
			for _, name := range mustBeZero {
				if value, shown := metrics[name]; err == nil && (!shown || value != 0) {
					err = fmt.Errorf("%s is %v (shown: %t)", name, value, shown)
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
