package admin

import (
	"net/http"
	"time"

	"github.com/belfry-mq/belfry/broker/backup"
	"github.com/belfry-mq/belfry/broker/internal/access"
)

func (a api) backupRoutes() []route {
	return []route{{
		method: http.MethodPost, path: "/backup", needs: access.Admin, handle: a.backUp, gives: media(backup.MediaType),
		about: `Stream a backup of the whole overlay, for "belfry restore". It holds all messages, and the accounts' secrets.`,
	}}
}

func (a api) backUp(r *http.Request) (any, error) {
	cut, err := backup.Begin(r.Context(), a.Node, a.Version, a.Now)
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		defer cut.Close()
		w.Header().Set("Content-Type", backup.MediaType)
		w.Header().Set("Cache-Control", "no-store")
		if err := cut.Write(download{w}); err != nil {
			a.Log.Warn("a backup has failed", "cause", err)
			panic(http.ErrAbortHandler) // so that no client takes what it has for all
		}
	}), nil
}

// download is a reply that may take any time, while the client goes on reading it.
type download struct{ w http.ResponseWriter }

func (d download) Write(data []byte) (int, error) {
	control := http.NewResponseController(d.w)
	if err := control.SetWriteDeadline(time.Now().Add(backup.PiecePatience)); err != nil {
		return 0, err
	}
	if n, err := d.w.Write(data); err != nil {
		return n, err
	}
	return len(data), control.Flush()
}
