BEGIN TRANSACTION;
CREATE TABLE renamed_predictions (
	source_topic VARCHAR(249) NOT NULL, 
	source_partition INTEGER NOT NULL, 
	source_offset BIGINT NOT NULL, 
	source_line INTEGER NOT NULL, 
	id TEXT, 
	prediction TEXT, 
	probabilities JSON, 
	version BIGINT, 
	PRIMARY KEY (source_topic, source_partition, source_offset, source_line)
);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,1,'124201','late','{"prompt": 0.0919364581183841, "late": 0.9080635418816159}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,2,'124202','late','{"prompt": 0.024746498269065532, "late": 0.9752535017309345}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,3,'124203','prompt','{"prompt": 0.9762354426532701, "late": 0.02376455734672984}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,4,'124204','prompt','{"prompt": 0.9749745462609013, "late": 0.0250254537390987}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,5,'124205','prompt','{"prompt": 0.958576230960376, "late": 0.041423769039624005}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,6,'124206','late','{"prompt": 0.14230555725801308, "late": 0.8576944427419869}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,7,'124207','late','{"prompt": 0.02280690562177703, "late": 0.977193094378223}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,8,'124208','prompt','{"prompt": 0.9756805416893031, "late": 0.02431945831069692}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,9,'124209','late','{"prompt": 0.020802704620119516, "late": 0.9791972953798805}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,10,'124210','late','{"prompt": 0.029846556318441513, "late": 0.9701534436815585}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,11,'124211','late','{"prompt": 0.017941058751407786, "late": 0.9820589412485922}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,12,'124212','prompt','{"prompt": 0.9783484006379388, "late": 0.021651599362061232}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,13,'124213','late','{"prompt": 0.022038609446245715, "late": 0.9779613905537543}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,14,'124214','prompt','{"prompt": 0.9741325137084935, "late": 0.02586748629150648}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,15,'124215','prompt','{"prompt": 0.9722000617086979, "late": 0.02779993829130207}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,16,'124216','late','{"prompt": 0.07481814809414523, "late": 0.9251818519058548}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,17,'124217','prompt','{"prompt": 0.9663794884651137, "late": 0.033620511534886294}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,18,'124218','prompt','{"prompt": 0.9329798033814675, "late": 0.06702019661853258}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,19,'124219','late','{"prompt": 0.09138126667444457, "late": 0.9086187333255554}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,20,'124220','prompt','{"prompt": 0.9535878434902356, "late": 0.046412156509764366}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,21,'124221','prompt','{"prompt": 0.9394303879648712, "late": 0.06056961203512881}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,22,'124222','late','{"prompt": 0.01792774023672261, "late": 0.9820722597632774}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,23,'124223','prompt','{"prompt": 0.9752980064112236, "late": 0.024701993588776446}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,24,'124224','late','{"prompt": 0.019903318075750884, "late": 0.9800966819242491}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,25,'124225','late','{"prompt": 0.020420104266302863, "late": 0.9795798957336971}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,26,'124226','prompt','{"prompt": 0.8628131583706329, "late": 0.13718684162936706}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,27,'124227','prompt','{"prompt": 0.9706320853031435, "late": 0.02936791469685654}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,28,'124228','prompt','{"prompt": 0.967259760768385, "late": 0.032740239231614975}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,29,'124229','prompt','{"prompt": 0.977116504696894, "late": 0.022883495303105947}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,30,'124230','late','{"prompt": 0.022697862322248005, "late": 0.977302137677752}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,31,'124231','late','{"prompt": 0.019218399834358694, "late": 0.9807816001656413}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,32,'124232','late','{"prompt": 0.05776945299708869, "late": 0.9422305470029113}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,33,'124233','prompt','{"prompt": 0.949161113319836, "late": 0.050838886680163994}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,34,'124234','late','{"prompt": 0.021910921444356093, "late": 0.9780890785556439}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,35,'124235','prompt','{"prompt": 0.9751260171630306, "late": 0.02487398283696939}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,36,'124236','prompt','{"prompt": 0.9756180196981571, "late": 0.02438198030184288}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,37,'124237','prompt','{"prompt": 0.9761847457625572, "late": 0.02381525423744283}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,38,'124238','late','{"prompt": 0.022047009759096837, "late": 0.9779529902409032}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,39,'124239','prompt','{"prompt": 0.899074496204711, "late": 0.10092550379528901}',3);
INSERT INTO "renamed_predictions" VALUES('renamed.classify',0,0,40,'124240','prompt','{"prompt": 0.9271473626040323, "late": 0.07285263739596766}',3);
COMMIT;
