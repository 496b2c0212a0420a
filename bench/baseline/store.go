package main

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	"github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/envoyproxy/go-control-plane/pkg/server/v3"
)

var typeURLs = []string{
	resource.RuntimeType,
	resource.ClusterType,
	resource.EndpointType,
	resource.ListenerType,
	resource.ScopedRouteType,
	resource.RouteType,
	resource.SecretType,
}

// A store is one of the library's caches, and the cheapest way to change it.
type store interface {
	cache.Cache
	// update adds or replaces resources of one type. Only one goroutine calls it at a time.
	update(typeURL string, byName map[string]types.Resource) error
	callbacks() server.Callbacks
}

func newStore(kind string) (store, error) {
	switch kind {
	case "snapshot":
		// Without the ADS flag, which compares all names again for every response.
		return &snapshots{SnapshotCache: cache.NewSnapshotCache(false, everyNode{}, nil)}, nil
	case "linear":
		return newLinears(), nil
	}
	return nil, fmt.Errorf("-cache is %q, not snapshot or linear", kind)
}

// everyNode gives all Envoys one snapshot.
type everyNode struct{}

func (everyNode) ID(*core.Node) string { return "" }

// snapshots versions each type apart, so that a change resends only its own type.
type snapshots struct {
	cache.SnapshotCache
	byType  [types.UnknownType]cache.Resources
	updates int
}

func (s *snapshots) update(typeURL string, byName map[string]types.Resource) error {
	index := cache.GetResponseType(typeURL)
	if index == types.UnknownType {
		return fmt.Errorf("no cache for %s", typeURL)
	}
	// Streams may be reading the last snapshot. The other types' maps are shared with it.
	items := maps.Clone(s.byType[index].Items)
	if items == nil {
		items = make(map[string]types.ResourceWithTTL, len(byName))
	}
	for name, message := range byName {
		items[name] = types.ResourceWithTTL{Resource: message}
	}
	s.updates++
	s.byType[index] = cache.Resources{Version: strconv.Itoa(s.updates), Items: items}
	next := &cache.Snapshot{Resources: s.byType}
	return s.SetSnapshot(context.Background(), everyNode{}.ID(nil), next)
}

func (*snapshots) callbacks() server.Callbacks { return nil }

// linears has a linear cache for each type.
type linears struct {
	cache.MuxCache
	byType map[string]*cache.LinearCache
	// names maps each name to the copy that the caches hold.
	names sync.Map
}

func newLinears() *linears {
	l := &linears{
		MuxCache: cache.MuxCache{
			Classify:      (*cache.Request).GetTypeUrl,
			ClassifyDelta: (*cache.DeltaRequest).GetTypeUrl,
			Caches:        map[string]cache.Cache{},
		},
		byType: map[string]*cache.LinearCache{},
	}
	for _, typeURL := range typeURLs {
		l.byType[typeURL] = cache.NewLinearCache(typeURL)
		l.Caches[typeURL] = l.byType[typeURL]
	}
	return l
}

func (l *linears) update(typeURL string, byName map[string]types.Resource) error {
	linear, ok := l.byType[typeURL]
	if !ok {
		return fmt.Errorf("no cache for %s", typeURL)
	}
	shared := make(map[string]types.Resource, len(byName))
	for name, message := range byName {
		shared[l.intern(name)] = message
	}
	return linear.UpdateResources(shared, nil)
}

// callbacks gives all streams one copy of each name. The cache looks up every subscribed name on
// every change, and then finds equal pointers and touches far less memory.
func (l *linears) callbacks() server.Callbacks {
	intern := func(_ context.Context, _ int64, request *cache.DeltaRequest) error {
		for i, name := range request.GetResourceNamesSubscribe() {
			request.ResourceNamesSubscribe[i] = l.intern(name)
		}
		return nil
	}
	return server.CallbackFuncs{StreamDeltaRequestFunc: intern}
}

func (l *linears) intern(name string) string {
	shared, _ := l.names.LoadOrStore(name, name)
	return shared.(string)
}
