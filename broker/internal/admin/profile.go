package admin

import (
	"bytes"
	"cmp"
	"net/http"
	"runtime"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const (
	profileType       = "application/octet-stream"
	maxProfileSeconds = 120
)

func (a api) profileRoutes() []route {
	return []route{{
		method: http.MethodGet, path: "/profiles/{name}", needs: access.Admin, handle: profile, gives: media(profileType),
		about: `Take a profile of this node, for "go tool pprof": cpu, heap or goroutine.`,
		query: map[string]string{"seconds": "How long to watch the processor. The default is 10."},
	}}
}

func profile(r *http.Request) (any, error) {
	var data bytes.Buffer
	var err error
	switch name := mux.Vars(r)["name"]; name {
	case "cpu":
		err = profileProcessor(r, &data)
	case "heap":
		runtime.GC() // or it shows the heap of up to two minutes ago
		fallthrough
	case "goroutine":
		err = pprof.Lookup(name).WriteTo(&data, 0)
	default:
		err = problemf(http.StatusNotFound, "there is no profile %.40q: ask for cpu, heap or goroutine", name)
	}
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", profileType)
		_, _ = data.WriteTo(w) // it fails only if the client has gone
	}), nil
}

func profileProcessor(r *http.Request, to *bytes.Buffer) error {
	text := cmp.Or(param(r, "seconds"), "10")
	seconds, err := strconv.Atoi(text)
	if err != nil || seconds < 1 || seconds > maxProfileSeconds {
		return problemf(http.StatusBadRequest, "seconds is %.20q, and not a whole number from 1 to %d", text, maxProfileSeconds)
	}
	if pprof.StartCPUProfile(to) != nil {
		return problemf(http.StatusConflict, "another profile of the processor is being taken")
	}
	defer pprof.StopCPUProfile()
	return retry.Wait(r.Context(), time.Duration(seconds)*time.Second)
}
