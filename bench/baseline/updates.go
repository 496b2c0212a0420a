package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/types/known/emptypb"
)

func load(store store, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return apply(store, file)
}

// follow applies the updates of one connection after another.
func follow(store store, listener net.Listener) error {
	for {
		connection, err := listener.Accept()
		if err != nil {
			return err
		}
		err = apply(store, connection)
		connection.Close()
		if err != nil {
			return fmt.Errorf("cannot apply a change: %w", err)
		}
	}
}

// apply reads updates to the end. Each is a DeltaDiscoveryResponse, after its length as a varint.
func apply(store store, source io.Reader) error {
	reader := bufio.NewReader(source)
	for {
		var update discovery.DeltaDiscoveryResponse
		err := protodelim.UnmarshalOptions{MaxSize: -1}.UnmarshalFrom(reader, &update)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		byName := make(map[string]types.Resource, len(update.GetResources()))
		for _, resource := range update.GetResources() {
			byName[resource.GetName()] = encoded(resource.GetResource().GetValue())
		}
		if err := store.update(update.GetTypeUrl(), byName); err != nil {
			return err
		}
	}
}

// encoded gives a message that marshals to body by copying it. The caches take only messages, and
// the snapshot cache marshals each again for every response.
func encoded(body []byte) types.Resource {
	message := &emptypb.Empty{}
	message.ProtoReflect().SetUnknown(body)
	return message
}
