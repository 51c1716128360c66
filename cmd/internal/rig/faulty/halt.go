package faulty

import (
	"bytes"
	"io"
	"os"
	"time"
)

const haltedSuffix = ".halted"

// Halted reports whether the node of a data folder has come to its HaltAt since this was last true.
func Halted(data string) bool { return os.Remove(data+haltedSuffix) == nil }

type haltingLog struct {
	*World
	io.Writer
}

// Log returns where the node is to log.
func (w *World) Log(to io.Writer) io.Writer { return haltingLog{w, to} }

func (l haltingLog) Write(line []byte) (int, error) {
	count, err := l.Writer.Write(line)
	if text := l.conditions.Load().HaltAt; text != "" && bytes.Contains(line, []byte(text)) {
		for err = os.WriteFile(l.data+haltedSuffix, nil, 0o600); l.conditions.Load().HaltAt == text; {
			<-time.After(readEvery)
		}
	}
	return count, err
}
