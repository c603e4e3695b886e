def started_kilos(grams):
    """Kilograms as a carrier counts them: any part of one counts as a whole one."""
    return (grams + 999) // 1000
