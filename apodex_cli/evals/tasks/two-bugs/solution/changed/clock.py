def to_seconds(text):
    """Turn "H:MM:SS" into a number of seconds."""
    hours, minutes, seconds = (int(part) for part in text.split(":"))
    return hours * 3600 + minutes * 60 + seconds


def to_text(seconds):
    """Turn a number of seconds into "H:MM:SS". The hours may pass 24."""
    hours = seconds // 3600
    minutes = seconds // 60 % 60
    return f"{hours}:{minutes:02}:{seconds % 60:02}"
