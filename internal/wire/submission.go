package wire

import (
	"cmp"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/protofield"
)

// The way from a SubmitApplicationRequest to its master's environment and command.
const (
	submissionField  = 1
	launchField      = 5
	environmentField = 4
	commandField     = 5
)

// DecodeSubmission reads a SubmitApplicationRequest, but leaves its master's environment and command encoded, as unknown fields.
// They are most of a submission, and only the launch reads them. Encoding the request puts them back. It writes over the body, and keeps it.
func DecodeSubmission(body []byte) (*pb.SubmitApplicationRequest, error) {
	var err error
	var unread []byte
	// rewrite copies a message, and has one of its fields written by inner.
	rewrite := func(to, message []byte, tag protowire.Number, inner func(to, data []byte) []byte) []byte {
		malformed := protofield.Each(message, func(f protofield.Field) {
			if f.Tag != tag || f.Data == nil {
				to = append(to, f.Raw...)
				return
			}
			opened, start := protofield.Open(to, tag)
			to = protofield.Close(inner(opened, f.Data), start)
		})
		err = cmp.Or(err, malformed)
		return to
	}
	divide := func(to, launch []byte) []byte {
		if unread == nil {
			unread = launch[:0] // it grows no faster than the body is read
		}
		malformed := protofield.Each(launch, func(f protofield.Field) {
			if f.Data == nil || f.Tag != environmentField && f.Tag != commandField {
				to = append(to, f.Raw...)
				return
			}
			if f.Tag == environmentField {
				err = cmp.Or(err, protofield.Each(f.Data, func(protofield.Field) {}))
			}
			unread = append(unread, f.Raw...)
		})
		err = cmp.Or(err, malformed)
		return to
	}
	rest := rewrite(make([]byte, 0, 256), body, submissionField, func(to, submission []byte) []byte { return rewrite(to, submission, launchField, divide) })
	request := new(pb.SubmitApplicationRequest)
	if err = cmp.Or(err, proto.Unmarshal(rest, request)); err == nil && len(unread) > 0 {
		launch := request.GetApplicationSubmissionContext().GetAmContainerSpec().ProtoReflect()
		launch.SetUnknown(append(unread, launch.GetUnknown()...))
	}
	return request, err
}
