"""Pictures such as users attach, drawn here."""

from PIL import Image, ImageDraw, ImageFont


def screenshot(path, message="Error 507: the disk is full"):
    picture = Image.new("RGB", (1280, 400), "#3a6ea5")
    draw = ImageDraw.Draw(picture)
    draw.rectangle((200, 50, 1080, 350), "#f0f0f0", "black")
    draw.rectangle((200, 50, 1080, 110), "#b02020")
    draw.text((220, 60), "Backup failed", "white", ImageFont.load_default(34))
    draw.text((240, 160), message, "black", ImageFont.load_default(44))
    draw.rectangle((880, 270, 1050, 330), "#dddddd", "black")
    draw.text((925, 282), "Retry", "black", ImageFont.load_default(32))
    picture.save(path)
    return path


def chart(path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="tight")
    axes = figure.subplots()
    bars = axes.bar(["Oslo", "Lisbon", "Cairo", "Denver"], [31, 87, 12, 54])
    axes.bar_label(bars, fontsize=16)
    axes.tick_params(labelsize=16)
    axes.set_title("Orders by city", fontsize=20)
    axes.set_ylim(0, 100)
    figure.savefig(path)
    return path
