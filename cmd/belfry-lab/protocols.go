package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/partner"
	"github.com/belfry-mq/belfry/cmd/internal/rig/wire"
	"github.com/belfry-mq/belfry/pde/plan/chart"
	"github.com/belfry-mq/belfry/wsn/services"
)

// shape is one of the paper's processes. The partner three joins what one and two have made.
type shape struct {
	class      plan.Class
	activities string
	protocols  []plan.Protocol
}

var (
	always  = []plan.Protocol{plan.Centralised, plan.Direct, plan.RequestResponse}
	forBeta = append(slices.Clone(always), plan.Combined, plan.Pipeline)
	joined  = partner.Ask("three", "concat($one, $two)", "out")
	inARow  = partner.Ask("one", "$in", "one") + partner.Ask("two", "$one", "two")
	shapes  = []shape{
		{plan.Alpha, partner.Ask("one", "$in", "one") + partner.Ask("two", "$in", "two") + joined, always},
		{plan.Beta, inARow + joined, forBeta},
		// Every other request has the data of one overwritten.
		{plan.Beta2, inARow + "<if><condition>starts-with($two, 'y')</condition>" + partner.Ask("four", "$two", "one") + "</if>" + joined, forBeta},
	}
	echoes = []string{"one", "two", "three", "four"}
)

// wanDelay is that between any two sites, each way.
const wanDelay = 40 * time.Millisecond

type protocolsResult struct {
	// WANAlphaRatio is the response time of direct deposit over that of centralised, as the mean over all sizes and loads.
	WANAlphaRatio float64       `json:"wan_alpha_ratio"`
	Chart         string        `json:"chart"`
	Trials        []protocolRun `json:"trials"`
}

type protocolRun struct {
	Network  string        `json:"network"`
	Class    plan.Class    `json:"class"`
	Protocol plan.Protocol `json:"protocol"`
	Clients  int           `json:"clients"`
	KB       int           `json:"kb"`
	// These are the means of one request. The bytes are all that has crossed between sites, with TLS.
	Ms      float64 `json:"ms"`
	SitesKB float64 `json:"between_sites_kb"`
}

// sites is an overlay with a site for the callers and the coordinator, and one for each service.
type sites struct {
	*rig.Rig
	network string
	crossed atomic.Int64
	length  time.Duration
}

func protocolsCommand() *cobra.Command {
	var picture string
	cmd := command("protocols", "Compare the workflow protocols with centralised orchestration", belfry, func(ctx context.Context, l lab) (any, error) {
		sizes, loads, length := []int{2, 11, 20}, []int{1, 16}, time.Second
		if l.quick {
			sizes, loads, length = []int{2, 20}, []int{4}, 0
		}
		result := protocolsResult{Chart: picture}
		for _, network := range []string{"LAN", "WAN"} {
			s := &sites{network: network, length: length}
			trials, err := s.run(ctx, l, sizes, loads)
			if result.Trials = append(result.Trials, trials...); err != nil {
				return nil, err
			}
		}
		err := os.WriteFile(picture, chart.SVG(result.charts()...), 0o600)
		if result.WANAlphaRatio = result.ratio(); result.WANAlphaRatio >= 0.8 {
			err = fmt.Errorf("direct deposit takes %v of the time of centralised", result.WANAlphaRatio)
		}
		return result, err
	})
	cmd.Flags().StringVar(&picture, "chart", filepath.Join(os.TempDir(), "belfry-protocols.svg"), "the `file` for the charts")
	return cmd
}

func (s *sites) run(ctx context.Context, l lab, sizes, loads []int) (trials []protocolRun, err error) {
	ctx, end := context.WithCancel(ctx)
	way := func(_ context.Context, bytes int) time.Time {
		s.crossed.Add(int64(bytes))
		return time.Now().Add(map[string]time.Duration{"WAN": wanDelay}[s.network])
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wire.Link{Out: way, Back: way, PacketBytes: 64 << 10}.Connect(ctx, w, r)
	}))
	defer proxy.Close()
	defer end()
	// With no backups at other sites, what crosses is the workflow's own.
	if s.Rig, err = rig.StartOverlay(ctx, l.binary, rig.Clusters(1+len(echoes), 1), rig.PortsFrom(0), "--peer-proxy", proxy.URL, "--outbound-only=false", "--placement", "isolated"); err != nil {
		return nil, err
	}
	defer s.Close()
	echo := httptest.NewServer(partner.Service(func(m partner.Message) (string, bool) { return partner.Text(echoOf(m.Text(""))), true }))
	defer echo.Close()
	for i, name := range echoes {
		ad := fmt.Appendf(nil, `{"service": %q, "address": %q, "terms": {"read_only": ["*"]}}`, name, echo.URL)
		if err := rest.Call(ctx, http.MethodPost, s.Nodes[i+1].URL+"/api/v1/instances", ad, new(services.Instance)); err != nil {
			return nil, err
		}
	}
	for _, shape := range shapes {
		progress("%s, %s", s.network, shape.class)
		for _, protocol := range shape.protocols {
			address, err := s.deploy(ctx, shape, protocol)
			for i := 0; err == nil && i < len(loads)*len(sizes); i++ {
				t := protocolRun{Network: s.network, Class: shape.class, Protocol: protocol, Clients: loads[i/len(sizes)], KB: sizes[i%len(sizes)]}
				err = s.measure(ctx, address, &t)
				trials = append(trials, t)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return trials, nil
}

// echoOf returns as many bytes as a text such as "y2000." asks for, which begin so too. The rest is random, since links compress.
func echoOf(text string) string {
	start, _, _ := strings.Cut(text, ".")
	size, _ := strconv.Atoi(start[1:]) // as measure has written it
	random := make([]byte, size)
	_, _ = rand.Read(random) // it never fails
	return (start + "." + base64.StdEncoding.EncodeToString(random))[:size]
}

func (s *sites) deploy(ctx context.Context, shape shape, protocol plan.Protocol) (address string, err error) {
	settings := fmt.Sprintf("name: %s-%s\nprotocol: %[2]s\npartners:\n", shape.class, protocol)
	for _, name := range echoes {
		if strings.Contains(shape.activities, `"`+name+`"`) {
			settings += fmt.Sprintf("  %s: {service: %[1]s}\n", name)
		}
	}
	p, err := partner.Deploy(ctx, s.Nodes[0].URL, partner.Echoing("ask", echoes, shape.activities, settings))
	if err != nil {
		return "", err
	}
	var d workflow.ProcessDetails
	if err := rest.Call(ctx, http.MethodGet, s.Nodes[0].URL+"/api/v1"+workflow.Path+p.Name, nil, &d); err != nil {
		return "", err
	} else if protocol != plan.Centralised && (!slices.ContainsFunc(d.Graph.Joins, func(j plan.Join) bool { return j.Class == shape.class }) ||
		!slices.ContainsFunc(d.Graph.Arrows, func(a plan.Arrow) bool { return a.Protocol == protocol })) {
		return "", fmt.Errorf("%s has not got its class and its protocol: %+v", p.Name, d.Graph)
	}
	return p.Address, s.measure(ctx, p.Address, &protocolRun{Clients: 2, KB: 2}) // which makes the mailboxes and the connections
}

// measure has each client make two requests at least, one for each branch.
func (s *sites) measure(ctx context.Context, address string, t *protocolRun) error {
	var clients errgroup.Group
	var requests, took atomic.Int64
	began, before := time.Now(), s.crossed.Load()
	for range t.Clients {
		clients.Go(func() error {
			for n := 0; n < 2 || n%2 == 1 || time.Since(began) < s.length; n++ {
				text, sent := echoOf(fmt.Sprintf("%c%d", "ny"[n%2], t.KB*1000)), time.Now()
				if reply, err := partner.Call(ctx, address, "ask", partner.Text(text)); err != nil {
					return err
				} else if got := reply.Text(""); len(got) != len(text) || got[0] != text[0] {
					return fmt.Errorf("%s has answered %.300s", address, reply.Doc)
				}
				requests.Add(1)
				took.Add(int64(time.Since(sent)))
			}
			return nil
		})
	}
	err := clients.Wait()
	count := float64(max(1, requests.Load()))
	t.Ms, t.SitesKB = math.Round(float64(took.Load())/count/1e5)/10, math.Round(float64(s.crossed.Load()-before)/count/100)/10
	return err
}

func (r protocolsResult) ratio() float64 {
	sums := map[plan.Protocol]float64{}
	for _, t := range r.Trials {
		if t.Network == "WAN" && t.Class == plan.Alpha {
			sums[t.Protocol] += t.Ms
		}
	}
	return math.Round(100*sums[plan.Direct]/sums[plan.Centralised]) / 100
}

// charts has one of the time and one of the bytes, for each network, class and load.
func (r protocolsResult) charts() (charts []chart.Chart) {
	add := func(t protocolRun, what string, y float64) {
		title := fmt.Sprintf("%s, %s, %d clients", t.Network, t.Class, t.Clients)
		i := slices.IndexFunc(charts, func(c chart.Chart) bool { return c.Title == title && c.YLabel == what })
		if i < 0 {
			i, charts = len(charts), append(charts, chart.Chart{Title: title, XLabel: "kB in a message", YLabel: what})
		}
		c := &charts[i]
		if len(c.Lines) == 0 || c.Lines[len(c.Lines)-1].Name != string(t.Protocol) {
			c.Lines = append(c.Lines, chart.Line{Name: string(t.Protocol)})
		}
		if line := &c.Lines[len(c.Lines)-1]; len(c.Lines) == 1 {
			line.Y, c.X = append(line.Y, y), append(c.X, float64(t.KB))
		} else {
			line.Y = append(line.Y, y)
		}
	}
	for _, t := range r.Trials {
		add(t, "response time, ms", t.Ms)
		add(t, "kB between sites", t.SitesKB)
	}
	return charts
}
