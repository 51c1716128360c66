package settings_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/cluster/manager"
)

func TestDefaults(t *testing.T) {
	v, err := settings.Parse(nil)
	if err != nil || v.MailboxQuota != 1<<30 || v.MessageLifetime != 7*24*time.Hour || v.DiskBudget(1000) != 500 {
		t.Errorf("got %+v, %v", v, err)
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	v, err := settings.Parse(map[string]string{
		"mailbox-quota": " 1.5 gb ", "message-lifetime": "0.5D", "disk-budget": "2KiB", "max-pullpoints": "Unlimited", "max-subscriptions": " 7",
	})
	if err != nil || v.MailboxQuota != 1.5e9 || v.MessageLifetime != 12*time.Hour || v.DiskBudget(1e9) != 2048 || v.MaxPullPoints != 0 || v.MaxSubscriptions != 7 {
		t.Errorf("got %+v, %v", v, err)
	}
}

func TestEachWrongValueIsNamed(t *testing.T) {
	wrong := map[string]string{"mailbox-quota": "-1", "message-lifetime": "7", "disk-budget": "101%", "max-pullpoints": "1e3", "colour": "red"}
	_, err := settings.Parse(wrong)
	for name := range wrong {
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s is not named in %v", name, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1GiB", "50%", "7d", "1e30", "NaN", "inf TB", "0x1p62", "a/b=1s, */c=forbidden", "a/*=1MB/s", "spread,a=local"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range settings.All {
			v, err := settings.Parse(map[string]string{s.Name: text})
			if err == nil && min(v.MailboxQuota, int64(v.MessageLifetime), v.MaxPullPoints, v.MaxSubscriptions, v.DiskBudget(1<<50)) < 0 {
				t.Errorf("%s=%q gives %+v", s.Name, text, v)
			}
		}
	})
}

func TestRulesForClustersAndLinks(t *testing.T) {
	v, err := settings.Parse(map[string]string{
		"placement":      " Spread ;\r\n edge = isolated,",
		"link-costs":     "west / east=50ms, edge/*=Forbidden, edge/east=0",
		"link-bandwidth": "*/*=1.5 MB/s, east/west=unlimited",
	})
	p := v.Policy
	got := fmt.Sprint(err, p.Placement("east"), " ", p.Placement("edge"), p.Costs.Of("east", "west"), p.Costs.Of("east", "edge"),
		p.Costs.Of("west", "edge") == manager.Forbidden, p.Bandwidths.Of("edge", "west"), p.Bandwidths.Of("west", "east"))
	if want := "<nil>spread isolated50ms 0s true 1500000 0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for name, wrongs := range map[string][]string{
		"placement":      {"everywhere", "a b=spread", "east=", "local,spread"},
		"link-costs":     {"east=5ms", "east/east=5ms", "east/west", "east/west=5", "east/west=2h", "a/b/c=1s", "a/b=1s,b/a=2s"},
		"link-bandwidth": {"east/west=100", "east/west=10Mb", "east/west=10Mbit", "/west=1MB"},
	} {
		for _, wrong := range wrongs {
			if _, err := settings.Parse(map[string]string{name: wrong}); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s=%s: %v", name, wrong, err)
			}
		}
	}
}
