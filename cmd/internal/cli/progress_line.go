package cli

import (
	"cmp"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

// progressLine says how far work has come, once that has taken a while. On a terminal it
// rewrites one line, and elsewhere it adds one now and then.
type progressLine struct {
	text        atomic.Value
	began, told time.Time
}

const progressAfter, progressOnTerminal, progressInLog = time.Second, 200 * time.Millisecond, 5 * time.Second

func (p *progressLine) set(format string, args ...any) {
	p.text.Store(printable(fmt.Sprintf(format, args...)))
}

// during shows the progress until stop is called, and leaves a terminal's line empty.
func (p *progressLine) during(w io.Writer) (stop func()) {
	if p.began.IsZero() {
		p.began = time.Now()
	}
	stopping, stopped, terminal := make(chan struct{}), make(chan struct{}), onTerminal(w)
	go func() {
		defer close(stopped)
		for shown := false; ; {
			shown = p.tell(w, terminal) || shown
			select {
			case <-time.After(progressOnTerminal):
			case <-stopping:
				if shown && terminal {
					fmt.Fprint(w, "\r\x1b[K")
				}
				return
			}
		}
	}()
	return func() { close(stopping); <-stopped }
}

func (p *progressLine) tell(w io.Writer, terminal bool) bool {
	taken := time.Since(p.began)
	if taken < progressAfter || !terminal && time.Since(cmp.Or(p.told, p.began)) < progressInLog {
		return false
	}
	text, _ := p.text.Load().(string)
	line := fmt.Sprintf("%s (%v)", cmp.Or(text, "Waiting for the broker"), taken.Truncate(time.Second))
	if p.told = time.Now(); terminal {
		fmt.Fprint(w, "\r\x1b[K", line)
	} else {
		fmt.Fprintln(w, line)
	}
	return true
}
