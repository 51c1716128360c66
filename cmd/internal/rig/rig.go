// Package rig runs an overlay of real processes on loopback, and sends numbered
// messages through it. The fault suite is in the packages below.
package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// Rig is one overlay, in a temporary folder.
type Rig struct {
	Nodes []*Node
	Dir   string

	binary string
	ports  *Ports
	flags  []string
	named  int
}

// Cluster describes one of its clusters.
type Cluster struct {
	Name string
	Size int
	// Flags are for the nodes of this cluster only.
	Flags []string
}

// Clusters describes so many of one size.
func Clusters(count, size int) (clusters []Cluster) {
	for i := range count {
		clusters = append(clusters, Cluster{Name: "c" + strconv.Itoa(i+1), Size: size})
	}
	return clusters
}

// Start starts one cluster of a binary, and returns when it has settled.
func Start(ctx context.Context, binary string, size int, ports *Ports, flags ...string) (*Rig, error) {
	return StartOverlay(ctx, binary, []Cluster{{Name: "local", Size: size}}, ports, flags...)
}

// StartOverlay is Start for several clusters.
func StartOverlay(ctx context.Context, binary string, clusters []Cluster, ports *Ports, flags ...string) (r *Rig, err error) {
	r = &Rig{binary: binary, ports: ports}
	if r.Dir, err = os.MkdirTemp("", "belfry-"); err != nil {
		return nil, err
	}
	if err = r.start(ctx, clusters, flags); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Rig) start(ctx context.Context, clusters []Cluster, flags []string) error {
	token := filepath.Join(r.Dir, "token")
	if err := os.WriteFile(token, []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	r.flags = append([]string{"--token-file", token}, flags...)
	for _, c := range clusters {
		for range c.Size {
			if _, err := r.Add(c); err != nil {
				return err
			}
		}
	}
	for _, n := range r.Nodes {
		r.introduce(n)
		if err := n.Start(); err != nil {
			return err
		}
	}
	return r.Settle(ctx)
}

// Add returns one more node of a cluster, which has yet to be started.
func (r *Rig) Add(c Cluster) (*Node, error) {
	address, err := r.ports.Next()
	if err != nil {
		return nil, err
	}
	r.named++
	name := "n" + strconv.Itoa(r.named)
	n := &Node{Name: name, Cluster: c.Name, URL: "http://" + address, Log: filepath.Join(r.Dir, name+".log"), Data: filepath.Join(r.Dir, name)}
	if n.PeerAddress, err = r.ports.Next(); err != nil {
		return nil, err
	}
	n.command = slices.Concat([]string{r.binary, "serve"}, r.flags, c.Flags,
		[]string{"--node", name, "--cluster", c.Name, "--listen", address, "--peer-listen", n.PeerAddress, "--data", n.Data})
	r.Nodes = append(r.Nodes, n)
	r.introduce(n)
	return n, nil
}

// introduce tells a node of all that there are now.
func (r *Rig) introduce(n *Node) {
	n.joining = []string{"--expect", strconv.Itoa(len(r.Nodes))}
	for _, other := range r.Nodes {
		n.joining = append(n.joining, "--join", other.PeerAddress)
	}
}

// Forget kills a node that is no member any more.
func (r *Rig) Forget(n *Node) {
	n.Kill()
	r.Nodes = slices.DeleteFunc(slices.Clone(r.Nodes), func(other *Node) bool { return other == n })
}

// Named returns the node of that name, which must exist.
func (r *Rig) Named(name string) *Node {
	return r.Nodes[slices.IndexFunc(r.Nodes, func(n *Node) bool { return n.Name == name })]
}

// URLs returns those of the nodes.
func (r *Rig) URLs() (urls []string) {
	for _, n := range r.Nodes {
		urls = append(urls, n.URL)
	}
	return urls
}

// Kill kills the nodes.
func (r *Rig) Kill() {
	for _, n := range r.Nodes {
		n.Kill()
	}
}

// Close kills the nodes, and deletes their data.
func (r *Rig) Close() error {
	r.Kill()
	return os.RemoveAll(r.Dir)
}
