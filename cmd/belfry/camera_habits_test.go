package main

import (
	"net/http"
	"slices"
	"testing"
	"time"

	documents "github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/cmd/internal/rig/camera"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

const pushing, shortLease = `"mode": "push"`, `"lease": "4s"`

// fleet has a camera for each habit, with the terms that it needs.
var fleet = map[string]struct {
	habits camera.Habit
	terms  []string
}{
	"plain":               {0, nil},
	"needs-termination":   {camera.NeedsTermination, nil},
	"refuses-durations":   {camera.RefusesDurations | camera.WrongClock | camera.NeedsZ | camera.PullDoesNotExtend, []string{shortLease}},
	"misreads-durations":  {camera.MisreadsDurations | camera.WrongClock, nil},
	"ignores-lease":       {camera.IgnoresLease | camera.WrongClock, nil},
	"ends-at-once":        {camera.EndsAtOnce, nil},
	"does-not-extend":     {camera.PullDoesNotExtend, []string{shortLease}},
	"no-renew":            {camera.NoRenew, nil},
	"no-renew-pushes":     {camera.NoRenew, []string{pushing, shortLease}},
	"no-sync":             {camera.NoSync, nil},
	"cuts-sync":           {camera.CutsSync, nil},
	"wrong-clock":         {camera.WrongClock | camera.OneCreated, nil},
	"wrong-clock-pushes":  {camera.WrongClock, []string{pushing, shortLease}},
	"bad-events":          {camera.BadEventTimes | camera.BadBytes | camera.UndeclaredPrefixes, nil},
	"bad-events-pushes":   {camera.BadEventTimes | camera.BadBytes | camera.UndeclaredPrefixes | camera.SendsChunks, []string{pushing, shortLease}},
	"needs-addressing":    {camera.NeedsAddressing | camera.NoChunks, nil},
	"reference-parameter": {camera.ReferenceParameter, nil},
	"inside-host":         {camera.InsideHost, nil},
	"inside-address":      {camera.InsideAddress, []string{`"rewrite": "all"`}},
	"other-port":          {camera.OtherPort | camera.InsideHost, nil},
	"empty-address":       {camera.EmptyAddress, nil},
	"urn-address":         {camera.URNAddress, nil},
	"port-twice":          {camera.PortTwice, nil},
	"cuts-polls":          {camera.CutsPolls, nil},
	"short-polls":         {camera.ShortPolls, nil},
	"hangs-up":            {camera.HangsUp | camera.CrashesWhenPolled, []string{pushing, shortLease}},
	"digest":              {camera.Digest | camera.CannotPush, nil},
	"digest-sha256":       {camera.DigestSHA256, []string{`"sign_in": "digest"`}},
	"empty-replies":       {camera.EmptyReplies, []string{shortLease}},
	"ends-all":            {camera.UnsubscribeEndsAll, []string{`"let_expire": true`, shortLease}},
	"tells-only-if-asked": {camera.TellsOnlyIfAsked | camera.NoGetServices, nil},
}

func TestCamerasOfEveryHabitAreFollowedThroughRebootsAndFailovers(t *testing.T) {
	t.Parallel()
	c, began := startCluster(t, 3), time.Now()
	holder, other, cameras := c.nodes[0], c.nodes[1], map[string]*camera.Camera{}
	for name, f := range fleet {
		cameras[name] = startCamera(t, f.habits)
		cameras[name].Set("window", "false")
		holder.plainly(http.StatusOK, name, http.MethodPost, "/sources?no_check", sourceOf(name, cameras[name], f.terms...))
	}
	each := func(do func(*camera.Camera)) {
		for _, c := range cameras {
			do(c)
		}
	}
	v := other.view("")
	v.agrees(cameras)
	each(func(c *camera.Camera) { c.Set("door", "true") })
	v.agrees(cameras)
	for _, name := range []string{"refuses-durations", "ignores-lease", "does-not-extend"} {
		waittest.For(t, name+" to be renewed", func() bool { return cameras[name].Calls("Renew") >= 2 })
	}
	if cut := other.source("cuts-polls"); cameras["cuts-polls"].Calls("PullMessages") < 3 || cut.LastError != "" {
		t.Errorf("a poll that is cut counts as a failure: %+v", cut)
	}

	// While they are off, one property changes and another goes.
	each(func(c *camera.Camera) { c.PowerOff(); c.Set("door", "false"); c.Set("window", "") })
	other.awaitSource("plain", documents.SourceFailing)
	each((*camera.Camera).PowerOn)
	v.agrees(cameras)

	made := map[string]int{}
	for name, c := range cameras {
		made[name] = c.Tally().Made
	}
	holder.kill()
	each(func(c *camera.Camera) { c.Set("gate", "true") })
	v.agrees(cameras)
	holder.begin() // and takes its home back
	c.settle()
	each(func(c *camera.Camera) { c.Set("gate", "false") })
	v.agrees(cameras)
	c.nodes[2].view("").agrees(cameras)

	for name, c := range cameras {
		tally, f := c.Tally(), fleet[name]
		if tally.MostLive > 1 && name != "ends-all" || tally.Denied > 3 {
			t.Errorf("%s has had a second subscription, or wrong credentials: %+v", name, tally)
		}
		if mayBeNew := slices.Contains(f.terms, shortLease) || f.habits&(camera.IgnoresLease|camera.NoSync|camera.CutsSync) != 0; !mayBeNew && tally.Made != made[name] {
			t.Errorf("the subscription of %s was not reused: %+v", name, tally)
		}
		other.plainly(http.StatusOK, "", http.MethodDelete, "/sources/"+name, "")
	}
	if renewals, most := cameras["ends-at-once"].Calls("Renew"), 20+int(time.Since(began)/(5*time.Second)); renewals > most {
		t.Errorf("a subscription that is said to end at once was renewed %d times, and not up to %d", renewals, most)
	}
	for name, c := range cameras {
		waittest.For(t, name+" to have no subscription", func() bool { return c.Tally().Live == 0 })
		for rule := range c.State() {
			c.Set(rule, "")
		}
	}
	v.agrees(cameras)
	Equal(t, "Unsubscribe, if not and if it is to expire", []bool{cameras["plain"].Calls("Unsubscribe") > 0, cameras["ends-all"].Calls("Unsubscribe") > 0}, true, false)
}
