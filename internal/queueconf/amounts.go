package queueconf

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

var (
	quantityPattern = lazy.Regexp(`^(-?[0-9]*\.?[0-9]+)\s*([A-Za-z%]*)$`)
	// The two older forms of the Fair scheduler: "1024 mb, 2 vcores" and "50% memory, 25% cpu", in either order.
	fairAmountPattern = lazy.Regexp(`(?i)(-?[0-9]*\.?[0-9]+)\s*(mb|vcores|%\s*memory|%\s*cpu)`)
)

// parseNumber reads a number as Java does, with an optional f or d after it.
func parseNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimRight(strings.TrimSpace(text), "fFdD"), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%q is not a number", text)
	}
	return n, nil
}

// parseTyped reads a list such as "memory=10Gi, vcores=50%, yarn.io/gpu=2w". A percentage gets the given unit.
// An undeclared type is an error, unless there is a function to tell of it.
func parseTyped(types model.ResourceTypes, text string, percent scheduler.Unit, undeclared func(name string)) (amounts scheduler.Amounts, err error) {
	for part := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(part, "=")
		if name = strings.TrimSpace(name); name == "memory" {
			name = types[model.Memory].Name
		}
		slot, quantity := types.Index(name), quantityPattern().FindStringSubmatch(strings.TrimSpace(value))
		if quantity == nil {
			return amounts, fmt.Errorf("%q is not TYPE=AMOUNT", strings.TrimSpace(part))
		}
		if slot < 0 && undeclared != nil {
			undeclared(name)
			continue
		}
		if slot < 0 {
			return amounts, fmt.Errorf("%q is not among yarn.resource-types", name)
		}
		amount := scheduler.Amount{Unit: scheduler.Absolute}
		if amount.Value, err = parseNumber(quantity[1]); err != nil || amount.Value < 0 || amount.Value > math.MaxInt64/2 {
			return amounts, fmt.Errorf("the amount of %s is out of range", name)
		}
		switch unit := quantity[2]; unit {
		case "":
		case "%":
			amount.Unit = percent
		case "w":
			amount.Unit = scheduler.Weight
		default:
			converted, err := model.ConvertUnits(int64(amount.Value), unit, types[slot].Unit)
			if err != nil {
				return amounts, err
			}
			amount.Value = float64(converted)
		}
		amounts[slot] = amount
	}
	return amounts, nil
}

// parseCapacity reads the Capacity scheduler's forms: 40, 2w and [memory=10240,vcores=12].
func parseCapacity(types model.ResourceTypes, text string, undeclared func(name string)) (scheduler.Amounts, error) {
	if inner, ok := strings.CutPrefix(text, "["); ok && strings.HasSuffix(inner, "]") {
		return parseTyped(types, strings.TrimSuffix(inner, "]"), scheduler.Percent, undeclared)
	}
	unit := scheduler.Percent
	if number, ok := strings.CutSuffix(strings.ToLower(text), "w"); ok {
		text, unit = number, scheduler.Weight
	}
	value, err := parseNumber(strings.TrimSuffix(text, "%"))
	return scheduler.Uniform(unit, value), err
}

// parseFairAmounts reads the Fair scheduler's forms. A percentage is of the cluster.
func parseFairAmounts(types model.ResourceTypes, text string) (amounts scheduler.Amounts, err error) {
	if strings.Contains(text, "=") {
		return parseTyped(types, text, scheduler.PercentOfCluster, nil)
	}
	if percent, err := parseNumber(strings.TrimSuffix(text, "%")); err == nil && percent >= 0 && strings.HasSuffix(text, "%") {
		return scheduler.Uniform(scheduler.PercentOfCluster, percent), nil
	}
	for _, match := range fairAmountPattern().FindAllStringSubmatch(text, -1) {
		word, slot, unit := strings.ToLower(match[2]), model.VCores, scheduler.Absolute
		if word == "mb" || strings.HasSuffix(word, "memory") {
			slot = model.Memory
		}
		if word[0] == '%' {
			unit = scheduler.PercentOfCluster
		}
		value, err := parseNumber(match[1])
		if err != nil || value < 0 || value > math.MaxInt64/2 {
			return amounts, fmt.Errorf("%s is out of range", match[0])
		}
		amounts[slot] = scheduler.Amount{Unit: unit, Value: value}
	}
	if amounts[model.Memory].Unit == scheduler.Unset || amounts[model.VCores].Unit == scheduler.Unset {
		return amounts, fmt.Errorf("it must give both memory and vcores")
	}
	return amounts, nil
}

// absolute returns amounts that must not be percentages or weights.
func absolute(amounts scheduler.Amounts) (r model.Resources, err error) {
	for i, amount := range amounts {
		if amount.Unit != scheduler.Absolute && amount.Unit != scheduler.Unset {
			return r, fmt.Errorf("it must be an absolute amount")
		}
		r[i] = int64(amount.Value)
	}
	return r, nil
}
