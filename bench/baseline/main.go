// Baseline serves xDS resources with go-control-plane, for the benchmark to compare with Isoline.
// README.md says what it pays for.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/server/v3"
	"google.golang.org/grpc"
)

const (
	// Four times Go's default, which trades memory for CPU.
	gcPercent = 400
	// Holds a request that names every cluster. A fixed window also spares the pings that size it.
	window = 16 << 20
	// Fewer system calls for messages of megabytes.
	socketBuffer = 512 << 10
)

func main() {
	kind := flag.String("cache", "", "`snapshot` or linear")
	resources := flag.String("resources", "", "the `file` of updates to start from")
	changes := flag.String("changes", "", "the `address` on which further updates arrive")
	xds := flag.String("xds", "", "the `address` on which to serve ADS")
	flag.Parse()
	if *resources == "" || *changes == "" || *xds == "" {
		log.Fatal("-resources, -changes and -xds are required")
	}
	log.Fatal(run(*kind, *resources, *changes, *xds))
}

func run(kind, resources, changesAddress, xdsAddress string) error {
	debug.SetGCPercent(gcPercent)
	store, err := newStore(kind)
	if err != nil {
		return err
	}
	if err := load(store, resources); err != nil {
		return fmt.Errorf("cannot load %s: %w", resources, err)
	}
	changes, err := net.Listen("tcp", changesAddress)
	if err != nil {
		return err
	}
	xds, err := net.Listen("tcp", xdsAddress)
	if err != nil {
		return err
	}

	transport := grpc.NewServer(
		grpc.ForceServerCodecV2(newCodec()),
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.StaticStreamWindowSize(window),
		grpc.StaticConnWindowSize(window),
		grpc.ReadBufferSize(socketBuffer),
		grpc.WriteBufferSize(socketBuffer),
	)
	service := server.NewServer(context.Background(), store, store.callbacks())
	discovery.RegisterAggregatedDiscoveryServiceServer(transport, service)

	failed := make(chan error)
	go func() { failed <- transport.Serve(xds) }()
	go func() { failed <- follow(store, changes) }()
	release := make(chan os.Signal, 1)
	signal.Notify(release, syscall.SIGUSR1)
	log.Print("serving")
	for {
		select {
		case err := <-failed:
			return err
		case <-release:
			// Twice, since pooled buffers outlive one collection.
			debug.FreeOSMemory()
			debug.FreeOSMemory()
			log.Print("released memory")
		}
	}
}
