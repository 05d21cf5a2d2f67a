package lifecycle

import (
	"reflect"
	"slices"
	"testing"
)

// A routine reply is sent with only the usual fields, so Routine must know every other.
func checkRoutine[T any](t *testing.T, routine func(*T) bool, usual ...string) {
	t.Helper()
	for field := range reflect.TypeFor[T]().Fields() {
		if slices.Contains(usual, field.Name) {
			continue
		}
		var reply T
		if value := reflect.ValueOf(&reply).Elem().FieldByIndex(field.Index); field.Type.Kind() == reflect.Pointer {
			value.Set(reflect.New(field.Type.Elem()))
		} else {
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		}
		if routine(&reply) {
			t.Errorf("a %T with %s counts as routine", reply, field.Name)
		}
	}
	if !routine(new(T)) {
		t.Errorf("an empty %T is not routine", new(T))
	}
}

func TestNoNewsIsTakenForRoutine(t *testing.T) {
	checkRoutine(t, (*Orders).Routine, "ResponseID", "Resync", "Shutdown", "Forget", "Interval")
	checkRoutine(t, (*Allocation).Routine, "ResponseID", "User", "LogContext", "Priority", "Headroom", "Nodes", "Granted", "NewNodes", "Exits")
}
