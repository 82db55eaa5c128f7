"""A notice as an email message."""

import hashlib
from datetime import UTC, datetime
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage, MIMEPart
from email.utils import parseaddr
from typing import Any

from alerts.channels.interface import Attachment, Delivery
from alerts.messages.wording import Wording

_SEVEN_BIT = policy.SMTP.clone(cte_type="7bit")  # passes every relay


def is_picture(attachment: Attachment) -> bool:
    return attachment.media_type.startswith("image/")


def compose(delivery: Delivery, sender: str, wording: Wording, now: float) -> bytes:
    notice, data = delivery.notice, delivery.notice["data"]
    name, address = parseaddr(sender)

    def identifier(*parts: object) -> str:
        return f"{hashlib.sha256(repr(parts).encode()).hexdigest()[:24]}@{address.rpartition('@')[2]}"

    letter = EmailMessage(_SEVEN_BIT)
    letter["From"] = Address(name, addr_spec=address)
    letter["To"] = delivery.recipient
    # "=?" would begin an encoded word, which mail programs turn into other text.
    letter["Subject"] = wording.subject(notice).replace("=?", "= ?")
    letter["Date"] = datetime.fromtimestamp(now, UTC)
    letter["Message-ID"] = f"<{identifier(delivery.id, delivery.recipient)}>"
    letter["Auto-Submitted"] = "auto-generated"
    if "incident" in data:
        # A parent that is never sent: a later contact's thread starts from whichever notice came first.
        letter["References"] = letter["In-Reply-To"] = f"<{identifier(data['site'], data['incident'])}>"
    if data.get("level") in ("orange", "red"):
        letter["Importance"] = "high"

    pictures = {
        identifier(delivery.id, position): attachment
        for position, attachment in enumerate(delivery.attachments)
        if is_picture(attachment)
    }
    page = MIMEPart(_SEVEN_BIT)
    page.set_content(wording.html(notice, [f"cid:{cid}" for cid in pictures]), subtype="html")
    for cid, picture in pictures.items():
        page.add_related(picture.content, **_described(picture), cid=f"<{cid}>", disposition="inline")
    letter.set_content(wording.text(notice))
    letter.make_alternative()
    letter.attach(page)  # type: ignore[arg-type]
    for attachment in delivery.attachments:
        if not is_picture(attachment):
            letter.add_attachment(attachment.content, **_described(attachment))
    return letter.as_bytes()


def _described(attachment: Attachment) -> dict[str, Any]:
    maintype, _, subtype = attachment.media_type.partition("/")
    return {"maintype": maintype, "subtype": subtype, "filename": " ".join(attachment.filename.split())}
