package overlay

import (
	"cmp"
	"crypto/ed25519"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
)

func (n *Node) application() *manager.Application {
	self := proto.CloneOf(n.config.Self)
	if n.latest.Load() != nil {
		self.Name, self.Cluster = cmp.Or(self.Name, n.Self().GetName()), cmp.Or(self.Cluster, n.Self().GetCluster())
	}
	self.Name = cmp.Or(self.Name, n.config.DefaultName)
	return &manager.Application{Node: self, Key: n.key.Public().(ed25519.PublicKey), Routing: n.config.Routing}
}

// Registered reports whether the roster has the node as it is configured.
func (n *Node) Registered() bool {
	have, want := n.Self(), n.application().Node
	want.Id, want.Draining = n.Network.ID, have.GetDraining()
	routed := n.config.Routing == "" || n.config.Routing == n.Roster().Routing(want.Cluster)
	return have == nil || have.Leaving || routed && proto.Equal(have, want)
}

// Certificate returns when the node's own was signed, and when it ends.
func (n *Node) Certificate() (signed, ends time.Time) {
	n.own.Lock()
	defer n.own.Unlock()
	return n.own.Credentials.Life()
}

// keepRegistered tells the manager of changed flags, and renews the certificate
// halfway through its life.
func (n *Node) keepRegistered() {
	var warned time.Time
	for {
		state, changed := n.State()
		signed, ends := n.Certificate()
		due := signed.Add(min(ends.Sub(signed), n.config.Host.Policy(state).CertificateLifetime) / 2)
		wait := min(time.Until(due), time.Minute) // since the clock may be set
		if wait <= 0 || !n.Registered() {
			err := n.register(ends)
			if (peer.Refused(err) || err != nil && wait < -warnEvery) && time.Since(warned) > time.Minute {
				n.config.Log.Warn("cannot register with the manager, and will keep trying", "cause", err, "certificate_ends", ends)
				warned = time.Now()
			}
			wait = time.Second
		}
		select {
		case <-n.ctx.Done():
			return
		case <-changed:
		case <-time.After(wait):
		}
	}
}

func (n *Node) register(ends time.Time) error {
	application := n.application()
	if time.Now().Before(ends) {
		_, err := n.Ask(n.ctx, &manager.Request{What: &manager.Request_Apply{Apply: application}})
		return err
	}
	// No peer takes an expired certificate. The managers must get by without
	// each other, and the rest have the join token.
	if authority := n.replicas.authority(); authority != nil {
		state, _ := n.State()
		credentials, err := authority.Sign(application.Key, n.config.Host.Policy(state).CertificateLifetime)
		return cmp.Or(err, n.accept(&manager.Reply{Credentials: credentials}))
	}
	names := append(n.addressesOutside(), n.config.Join...)
	for _, node := range n.Roster().NodesOf(n.Self().GetCluster()) {
		names = append(names, node.Address)
	}
	var err error = noLeader{n, n.Roster().Manager()}
	for _, a := range n.greetAll(n.ctx, names, &Greeting{Card: n.card()}) {
		// Not through a node whose own certificate has ended, which would only wait for the manager.
		if a.GetCard().GetCertified() && err != nil {
			err = n.applyThrough(n.ctx, a.address)
		}
	}
	return err
}
