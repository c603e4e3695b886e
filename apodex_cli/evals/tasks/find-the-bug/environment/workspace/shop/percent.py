def percent_of(cents, percent):
    """A share of an amount, to the nearest cent. Half a cent rounds up."""
    return (cents * percent + 50) // 100
