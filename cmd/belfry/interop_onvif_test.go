//go:build interop

package main

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig/camera"
	"github.com/belfry-mq/belfry/wsn/schematest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestInteropOfTheFieldSamplesOfONVIFPull(t *testing.T) {
	t.Parallel()
	pullSamples(t)(time.Minute)
}

func TestInteropWithTheONVIFClientOfNode(t *testing.T) {
	t.Parallel()
	modules := must(filepath.Abs("../../.tools/interop/node_modules"))
	if _, err := os.Stat(filepath.Join(modules, "onvif")); err != nil {
		schematest.Missing(t, err)
	}
	n := serve(t, adminFlags(t)...)
	gate := n.asAdmin().addCamera("gate", camera.WrongClock)
	n.addAccount("watcher", `"subscribe": ["*//."], "password": "a-password", "digest": true`)
	n.addAccount("guard", `"subscribe": ["*//."], "password": "a-password", "digest": true, "control": ["*"]`)
	for _, c := range []struct{ path, user, device string }{
		{"/onvif/device_service", "watcher", "Belfry with the profile undefined"},
		{"/onvif/gate/device_service", "watcher", "Belfry with the profile undefined"},
		{"/onvif/gate/device_service", "guard", "Simulated with the profile Main"},
	} {
		gate.Set("door", "false")
		n.asAdmin().view("gate").agrees(map[string]*camera.Camera{"gate": gate})
		var said output
		node := exec.CommandContext(t.Context(), schematest.Program(t, "node"), source("camera.js"), must(url.Parse(n.URL)).Port(), c.path, c.user, "a-password")
		node.Env, node.Stdout, node.Stderr = append(node.Environ(), "NODE_PATH="+modules), &said, &said
		ended := make(chan error, 1)
		go func() { ended <- node.Run() }()
		waittest.For(t, "the client to pull", func() bool { return strings.Contains(said.String(), "pulled") || len(ended) > 0 })
		gate.Set("door", "true")
		const topic = " tns1:" + camera.Topic
		want := "connected to " + c.device + "\noffers cellMotionDetector\npulls true\npushed" + topic + " Initialized IsMotion=false\n" +
			"pulled" + topic + " Initialized IsMotion=false\npulled" + topic + " Changed IsMotion=true\n"
		if err := waittest.Receive(t, "the client's end", ended); err != nil || said.String() != want {
			t.Errorf("%s as %s: %v\n%swant\n%s", c.path, c.user, err, said.String(), want)
		}
	}
}
