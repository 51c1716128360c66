package broker

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/wsn/secret"
)

// Access says who may use the client port. The accounts themselves are kept by the manager.
type Access struct {
	// CertFile and KeyFile, in PEM, have the port speak TLS. ClientCAFile has the
	// authorities whose certificates clients may sign in with. All are read again when they change.
	CertFile, KeyFile, ClientCAFile string
	// AdminTokenFile has a bearer token that is stored with the account admin, which is made if need be.
	AdminTokenFile string
	// Insecure lets a broker without accounts serve other machines.
	Insecure bool
	// TrustedProxies has the addresses and ranges whose X-Forwarded headers count.
	TrustedProxies []string
	// Hosts are further names under which the node serves those who have not signed in.
	Hosts []string
	// AuditFile gets the audit log, which otherwise is part of the node's own.
	AuditFile string
}

func (a *Access) complete() error {
	_, err := access.ParseRanges(a.TrustedProxies)
	if a.AdminTokenFile != "" {
		err = errors.Join(err, a.giveToken(new(access.Definition)))
	}
	if a.CertFile+a.KeyFile+a.ClientCAFile != "" {
		_, tlsErr := a.readTLS()
		err = errors.Join(err, tlsErr)
	}
	return err
}

func (b *Broker) newGate() (*access.Gate, error) {
	a := b.config.Access
	advertised, _ := url.Parse(b.addresses.Advertised) // these two have been checked
	proxies, _ := access.ParseRanges(a.TrustedProxies)
	listening, _, _ := net.SplitHostPort(b.config.Listen)
	audit, err := access.NewAudit(a.AuditFile, b.config.Log)
	gate := &access.Gate{
		Accounts: func() *access.Directory { return b.rulesInForce().Accounts },
		Insecure: a.Insecure, Proxies: proxies, Now: b.env.Now, Audit: audit,
	}
	for _, host := range append([]string{advertised.Host, listening, hostName(), b.config.Overlay.PeerAdvertise}, a.Hosts...) {
		gate.Hosts = append(gate.Hosts, strings.ToLower((&url.URL{Host: host}).Hostname()))
	}
	return gate, err
}

// giveToken replaces the token that an earlier AdminTokenFile had.
func (a *Access) giveToken(d *access.Definition) error {
	token, err := secret.ReadFile(a.AdminTokenFile)
	if err == nil {
		err = d.SetToken("serve", token)
	}
	if err != nil {
		return fmt.Errorf("the admin token: %w", err)
	}
	return nil
}

// addAdmin has the manager store that token, beside what else the account has.
func (b *Broker) addAdmin() error {
	const name = "admin"
	if b.config.Access.AdminTokenFile == "" {
		return nil
	}
	var definition access.Definition
	if a := b.currentRules().Accounts.Find(name); a != nil {
		definition = a.Definition()
	}
	before := definition.Encode()
	definition.Role, definition.Addresses = access.Admin.String(), nil
	err := b.config.Access.giveToken(&definition)
	if definition.Encode() != before {
		definition.Version++
	}
	b.stored.Definitions[access.Prefix+name] = definition.Encode()
	return err
}

// checkExposure keeps a broker that anybody could run from listening where anybody could reach it.
func (b *Broker) checkExposure() error {
	listening, _ := netip.ParseAddrPort(b.address.String())
	switch a := b.config.Access; {
	case listening.Addr().IsLoopback():
	case b.currentRules().Accounts != nil || a.AdminTokenFile != "":
		if a.CertFile == "" && len(a.TrustedProxies) == 0 {
			b.config.Log.Warn("passwords and tokens cross the network as they are: give the node --tls-cert and --tls-key")
		}
	case a.Insecure:
		b.config.Log.Warn("there are no accounts: whoever reaches this port can do anything", "listen", b.config.Listen)
	default:
		return fmt.Errorf("%s is open to other machines, and there are no accounts: make the first with --admin-token-file, "+
			`or with "belfry account add" while the broker listens on 127.0.0.1, or let anybody in with --insecure`, b.config.Listen)
	}
	return nil
}
