package wire

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/protofield"
)

func FuzzDecodeSubmission(f *testing.F) {
	sound := map[string]bool{}
	for variables := range 6 {
		launch := &pb.ContainerLaunchContext{Tokens: []byte("tokens"), Command: []string{"java", strings.Repeat("-", 60*variables)}[:min(variables, 2)]}
		for i := range variables {
			launch.Environment = append(launch.Environment, &pb.StringStringMap{Key: new(fmt.Sprint("V", i)), Value: new(strings.Repeat("v", 50*i))})
		}
		launch.ProtoReflect().SetUnknown(protofield.AppendNumber(nil, 99, 1))
		request := encode(f, &pb.SubmitApplicationRequest{ApplicationSubmissionContext: &pb.ApplicationSubmissionContext{Queue: new("q"), AmContainerSpec: launch}})
		sound[string(request)] = true
		f.Add(request)
		f.Add(append(request, request...))
		f.Add(request[:len(request)-5])
	}
	brokenVariable := protofield.AppendBytes(nil, environmentField, []byte{0x0a, 0x7f})
	f.Add(protofield.AppendBytes(nil, submissionField, protofield.AppendBytes(nil, launchField, brokenVariable)))
	f.Fuzz(func(t *testing.T, body []byte) {
		var want, again pb.SubmitApplicationRequest
		got, err := DecodeSubmission(slices.Clone(body))
		malformed := proto.Unmarshal(body, &want)
		if err != nil {
			if malformed == nil && (sound[string(body)] || !hasGroup(body)) {
				t.Errorf("a sound request is refused: %v", err)
			}
			return
		}
		if malformed != nil || proto.Unmarshal(encode(t, got), &again) != nil || !proto.Equal(&again, &want) {
			t.Errorf("got %v; want %v, %v", &again, &want, malformed)
		}
		if launch := got.GetApplicationSubmissionContext().GetAmContainerSpec(); len(launch.GetEnvironment())+len(launch.GetCommand()) > 0 {
			t.Errorf("it has decoded %v", launch)
		}
	})
}

// hasGroup reports whether a byte could begin a group, which Hadoop's messages never have and protofield refuses.
func hasGroup(body []byte) bool {
	return slices.ContainsFunc(body, func(b byte) bool { return b&7 == 3 })
}
