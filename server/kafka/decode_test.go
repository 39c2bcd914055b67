package kafka

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// fill gives each string a value and each list two elements.
func fill(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem())
	case reflect.String:
		value.SetString("text")
	case reflect.Array:
		value.Index(0).SetUint(1)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 2, 2))
		fill(value.Index(0))
		fill(value.Index(1))
	case reflect.Struct:
		for _, field := range value.Fields() {
			if field.CanSet() {
				fill(field)
			}
		}
	default:
	}
}

// Samples returns a frame, without its length, for each advertised version of each API.
func Samples() map[string][]byte {
	frames := make(map[string][]byte)
	for _, a := range apis {
		for version := a.minVersion; version <= a.maxVersion; version++ {
			request := a.key.Request()
			fill(reflect.ValueOf(request).Elem())
			request.SetVersion(version)
			frames[fmt.Sprintf("%s v%d", a.key.Name(), version)] = encode(request)
		}
	}
	return frames
}

func encode(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, 1)[codec.LengthBytes:]
}

// decodeFrame is all that happens to a request before the broker sees it.
func decodeFrame(frame []byte) error {
	header, in, err := parseHeader(frame)
	a := findAPI(header)
	switch {
	case err != nil:
	case a == nil:
		err = unsupportedError(header)
	case a.key == kmsg.Produce:
		err = new(production).parse(header, in)
	default:
		var body []byte
		if body, _, err = a.check(in); err == nil {
			_, err = a.decode(header.version, body)
		}
	}
	return err
}

func allocatedBytes(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestLayoutsCoverExactlyWhatKmsgWrites(t *testing.T) {
	for name, frame := range Samples() {
		require.NoError(t, decodeFrame(frame), name)
		for size := range frame {
			if err := decodeFrame(frame[:size]); err == nil || errcode.AsError(err) != errcode.AsError(errShort) {
				t.Fatalf("%s cut to %d of %d bytes: %v", name, size, len(frame), err)
			}
		}
	}
}

func TestLongListsAreRefusedBeforeTheyAreAllocated(t *testing.T) {
	metadata := &kmsg.MetadataRequest{Version: 9, Topics: make([]kmsg.MetadataRequestTopic, 500_000)}
	tagged := &kmsg.DeleteGroupsRequest{Version: 2}
	for tag := range uint32(10_000) {
		tagged.UnknownTags.Set(tag, nil)
	}
	nested := kmsg.NewPtrFetchRequest()
	nested.Version, nested.ReplicaState.ID = 15, 1
	for tag := range uint32(100_000) {
		nested.ReplicaState.UnknownTags.Set(tag, nil)
	}
	lying := encode(&kmsg.DeleteGroupsRequest{})
	binary.BigEndian.PutUint32(lying[len(lying)-4:], 1<<31-1)
	for name, test := range map[string]struct {
		frame []byte
		want  error
	}{
		"many topics":   {encode(metadata), errItems},
		"many tags":     {encode(tagged), errItems},
		"tags in a tag": {encode(nested), errItems},
		"a lying count": {lying, errShort},
		"many bytes":    {encode(&kmsg.JoinGroupRequest{Protocols: []kmsg.JoinGroupRequestProtocol{{Metadata: make([]byte, maxRequestBytes)}}}), errcode.TooLarge},
		"partitions without batches": {
			encode(&kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{Partitions: make([]kmsg.ProduceRequestTopicPartition, 40_000)}}}),
			errNoBatches,
		},
	} {
		var err error
		require.Less(t, allocatedBytes(func() { err = decodeFrame(test.frame) }), uint64(64<<10), name)
		require.ErrorIs(t, err, test.want, name)
	}
}

func TestOurOwnCodesNeverReachAKafkaClient(t *testing.T) {
	for _, translate := range []translation{forAdmin, forProduce, forRead, forReadByID, forElection, forMetadata, forGroup, forFindCoordinator, forCommit, forInitProducer} {
		require.Equal(t, errcode.OK, translate(errcode.OK))
		for code := errcode.Code(1000); code < 1100; code++ {
			if known := code.Error() != fmt.Sprintf("error code %d", code); known {
				require.Less(t, translate(code), errcode.Code(1000))
				require.Equal(t, code.Retriable(), translate(code).Retriable())
			}
		}
	}
	for _, code := range []errcode.Code{errcode.LeaderNotAvailable, errcode.TimedOut, errcode.StorageFailure, errcode.PartitionOffline} {
		require.Equal(t, errcode.NotLeader, forRead(code))
	}
}

func FuzzDecode(f *testing.F) {
	for _, frame := range Samples() {
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		allocated := allocatedBytes(func() { _ = decodeFrame(frame) })
		require.Less(t, allocated, uint64(1<<20+200*len(frame)))
	})
}
