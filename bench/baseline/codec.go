package main

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// generated is what the library's messages implement under the build tag vtprotobuf.
type generated interface {
	SizeVT() int
	MarshalToSizedBufferVTStrict([]byte) (int, error)
}

// codec marshals responses with that generated code, into pooled buffers.
type codec struct {
	encoding.CodecV2
}

func newCodec() codec {
	return codec{encoding.GetCodecV2(proto.Name)}
}

func (c codec) Marshal(value any) (mem.BufferSlice, error) {
	message, ok := value.(generated)
	if !ok {
		return c.CodecV2.Marshal(value)
	}
	size := message.SizeVT()
	if mem.IsBelowBufferPoolingThreshold(size) {
		buffer := make([]byte, size)
		_, err := message.MarshalToSizedBufferVTStrict(buffer)
		return mem.BufferSlice{mem.SliceBuffer(buffer)}, err
	}
	pool := mem.DefaultBufferPool()
	buffer := pool.Get(size)
	_, err := message.MarshalToSizedBufferVTStrict(*buffer)
	return mem.BufferSlice{mem.NewBuffer(buffer, pool)}, err
}
