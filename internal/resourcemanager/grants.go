package resourcemanager

import (
	"hash"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/protofield"
	"github.com/clew-project/clew/internal/hadoop/token"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/wire"
)

// holder signs one attempt's grants, for one call. It encodes them field by field, in the order in which Java would.
type holder struct {
	*signer
	attempt model.AttemptID
	user    string
	logs    []byte // an encoded LogAggregationContext, or nil

	containerKey, nodeKey *signingKey
}

func (s *signer) holder(attempt model.AttemptID, user string, logContext []byte) *holder {
	return &holder{signer: s, attempt: attempt, user: user, logs: logContext, containerKey: s.container.signing.Load(), nodeKey: s.node.signing.Load()}
}

// finishToken ends a token's identifier, which began at start, and appends the other fields.
func (k *signingKey) finishToken(b []byte, start int, kind, service string) []byte {
	mac := k.macs.Get().(hash.Hash)
	defer k.macs.Put(mac)
	mac.Reset()
	mac.Write(b[start:])
	b, password := protofield.Open(protofield.Close(b, start), 2)
	return protofield.AppendString(protofield.AppendString(protofield.Close(mac.Sum(b), password), 3, kind), 4, service)
}

func (h *holder) nodeToken(g *lifecycle.Grant) *pb.NMToken {
	t := new(pb.NMToken)
	_ = proto.Unmarshal(h.appendNodeTokenFields(nil, g), t) // it has just been encoded
	return t
}

func (h *holder) appendNodeTokenFields(b []byte, g *lifecycle.Grant) []byte {
	b, start := protofield.Open(wire.AppendNodeID(b, 1, g.Node), 2)
	b, identifier := protofield.Open(b, 1)
	b = protofield.AppendString(wire.AppendNodeID(wire.AppendAttemptID(b, 1, h.attempt), 2, g.Node), 3, h.user)
	b = protofield.AppendNumber(b, 4, uint64(h.nodeKey.ID))
	return protofield.Close(h.nodeKey.finishToken(b, identifier, token.KindNM, g.NodeService), start)
}

func (h *holder) signedContainer(g lifecycle.Grant) *pb.Container {
	c := new(pb.Container)
	_ = proto.Unmarshal(h.appendContainerFields(nil, &g), c) // it has just been encoded
	return c
}

func (h *holder) appendContainerFields(b []byte, g *lifecycle.Grant) []byte {
	b = protofield.AppendString(wire.AppendNodeID(wire.AppendContainerID(b, 1, g.ID), 2, g.Node), 3, g.NodeHTTP)
	b = wire.AppendPriority(wire.AppendResources(b, 4, h.types, &g.Size), 5, g.Priority)
	b = protofield.AppendNumber(h.appendToken(b, 6, g), 7, uint64(wire.ExecutionType(g.Opportunistic)))
	b = protofield.AppendNumber(protofield.AppendNumber(b, 8, uint64(g.RequestID)), 9, uint64(g.Version))
	return appendTags(b, 10, g.Tags)
}

func (h *holder) appendToken(b []byte, tag protowire.Number, g *lifecycle.Grant) []byte {
	b, start := protofield.Open(b, tag)
	b, identifier := protofield.Open(b, 1)
	return protofield.Close(h.containerKey.finishToken(h.appendIdentifier(b, g), identifier, token.KindContainer, g.NodeService), start)
}

// appendIdentifier appends the fields of a ContainerTokenIdentifier.
func (h *holder) appendIdentifier(b []byte, g *lifecycle.Grant) []byte {
	kind := pb.ContainerType_TASK
	if g.AM {
		kind = pb.ContainerType_APPLICATION_MASTER
	}
	b = protofield.AppendString(protofield.AppendString(wire.AppendContainerID(b, 1, g.ID), 2, g.NodeName), 3, h.user)
	b = protofield.AppendNumber(wire.AppendResources(b, 4, h.types, &g.Size), 5, uint64(g.Expires.UnixMilli()))
	b = protofield.AppendNumber(protofield.AppendNumber(b, 6, uint64(h.containerKey.ID)), 7, uint64(h.cluster))
	b = protofield.AppendNumber(wire.AppendPriority(b, 8, g.Priority), 9, uint64(g.Created.UnixMilli()))
	if g.Volumes != nil { // a reader merges it into the resource before
		b = protofield.AppendBytes(b, 4, g.Volumes.Encoded)
	}
	if h.logs != nil {
		b = protofield.AppendBytes(b, 10, h.logs)
	}
	b = protofield.AppendNumber(protofield.AppendString(b, 11, g.Partition), 12, uint64(kind))
	b = protofield.AppendNumber(protofield.AppendNumber(b, 13, uint64(wire.ExecutionType(g.Opportunistic))), 14, uint64(g.Version))
	return appendTags(protofield.AppendNumber(b, 15, uint64(g.RequestID)), 16, g.Tags)
}

func appendTags(b []byte, tag protowire.Number, tags []string) []byte {
	for _, name := range tags {
		b = protofield.AppendString(b, tag, name)
	}
	return b
}
