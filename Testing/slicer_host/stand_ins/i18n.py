def translate(context, text):
    return text


def tr(text):
    return text
