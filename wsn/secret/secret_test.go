package secret_test

import (
	"testing"

	"github.com/belfry-mq/belfry/wsn/secret"
)

func TestHide(t *testing.T) {
	for url, want := range map[string]string{
		"http://me:pw@host:1/": "http://me:xxxxx@host:1/", "me:p@w/#@host": "me:xxxxx@host", "me:p://w@host": "me:xxxxx@host",
		"http://host:1/x": "http://host:1/x", "http://me@host:1": "http://me@host:1", "/a:b@c": "/a:b@c",
	} {
		if got := secret.Hide(url); got != want {
			t.Errorf("%s is shown as %s", url, got)
		}
	}
}
