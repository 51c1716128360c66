package broker

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/soapapi"
	"github.com/belfry-mq/belfry/cluster/manager"
)

// Check says what would keep a new node from starting, as far as that can be told without
// a try. It reads the files that c names, opens no port, and touches no data.
func (c Config) Check() error {
	b := &Broker{config: c, addresses: soapapi.Addresses{Advertised: c.AdvertiseURL, BrokerPaths: c.BrokerPaths, PullPointPaths: c.PullPointPaths}}
	configErr := b.config.complete()
	_, outboundErr := b.newClient()
	return errors.Join(configErr, b.addresses.Complete(), outboundErr, b.checkPeerAddress(), checkDataDir(b.config.DataDir), checkStored(c))
}

// checkStored takes the settings, topics and aggregates together, as the manager would.
func checkStored(c Config) error {
	if _, err := settings.Parse(c.Settings); err != nil {
		c.Settings = nil // complete has said so
	}
	stored, err := readConfig(&c)
	if err != nil {
		return err
	}
	_, err = settings.RulesOf(new(manager.State).After(stored))
	return err
}

func checkDataDir(path string) error {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return fmt.Errorf("the data folder %s is a file", path)
	}
	return nil
}

// checkListen leaves it to the system to say whether the host is this machine.
func checkListen(flag, address string) error {
	_, port, err := net.SplitHostPort(address)
	if _, wrong := strconv.ParseUint(port, 10, 16); address != "" && (err != nil || wrong != nil) {
		return fmt.Errorf("cannot listen on %.80s: %s takes HOST:PORT, as in 127.0.0.1:8470, or :PORT for every address", address, flag)
	}
	return nil
}

func (b *Broker) checkPeerAddress() error {
	if b.config.Overlay.PeerAdvertise == "" {
		return nil
	}
	b.address, b.config.Overlay.Roles = unopened{}.Addr(), nil
	_, err := b.self(unopened{})
	return err
}

// unopened stands in for a port.
type unopened struct{ net.Listener }

func (unopened) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }
