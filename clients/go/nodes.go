package dray

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	defaultPort = "7942"
	benchTime   = 2 * time.Second
)

type node struct {
	url          string
	benchedUntil time.Time
}

// nodes gives each request a node in turn, and passes over those that have just failed.
type nodes struct {
	mutex sync.Mutex
	all   []*node
	next  int
}

func parseNodes(addresses string) (*nodes, error) {
	// This comes first, as other errors quote an address, and a password may hold a comma.
	if strings.Contains(addresses, "@") {
		return nil, errors.New("dray: an address cannot hold a login: set User and Password")
	}
	var all []*node
	for address := range strings.SplitSeq(addresses, ",") {
		if address = strings.TrimSpace(address); address == "" {
			continue
		}
		parsed, err := parseAddress(address)
		if err != nil {
			return nil, err
		}
		all = append(all, &node{url: parsed})
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("dray: %q holds no address", addresses)
	}
	return &nodes{all: all}, nil
}

func parseAddress(address string) (string, error) {
	text, hasScheme := address, strings.Contains(address, "://")
	if !hasScheme {
		text = "http://" + address
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || strings.ContainsAny(address, "?#") ||
		(parsed.Scheme != "http" && parsed.Scheme != "https") {
		return "", fmt.Errorf("dray: %q is not a host, host:port or an HTTP URL", address)
	}
	if !hasScheme && parsed.Port() == "" {
		parsed.Host = net.JoinHostPort(parsed.Hostname(), defaultPort)
	}
	return strings.TrimRight(parsed.String(), "/"), nil
}

// pick prefers a node that is not benched, and among those one that the call has not tried.
func (n *nodes) pick(tried []*node) *node {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	index := n.findReady(tried)
	if index < 0 {
		index = n.findReady(nil)
	}
	if index < 0 {
		index = n.next
	}
	n.next = (index + 1) % len(n.all)
	return n.all[index]
}

func (n *nodes) hasUntried(tried []*node) bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.findReady(tried) >= 0
}

func (n *nodes) findReady(except []*node) int {
	now := time.Now()
	for step := range n.all {
		index := (n.next + step) % len(n.all)
		if !now.Before(n.all[index].benchedUntil) && !slices.Contains(except, n.all[index]) {
			return index
		}
	}
	return -1
}

func (n *nodes) bench(failed *node) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	failed.benchedUntil = time.Now().Add(benchTime)
}
